name: Tierwork
description: Turns a labelled issue into a pull request, and updates that pull request after a review.

inputs:
  anthropic-api-key:
    description: The key for the models.
    required: true
  github-token:
    description: Pushes, opens the pull request and replies. The default token cannot push workflow files.
    default: ${{ github.token }}
  setup:
    description: The command that installs dependencies.
  check:
    description: A command that must pass on the result.
  budget:
    description: The most that one job may cost, in USD.
  deadline:
    description: The seconds after which the job stops. An app's token lasts an hour, and is needed at the end.
    default: "3000"

runs:
  using: composite
  steps:
    # A bot's review asks for nothing until a writer agrees with it, and that is a review of its own.
    - name: Install Tierwork
      id: install
      if: github.event_name != 'pull_request_review' || github.event.sender.type != 'Bot'
      shell: bash
      run: |
        UV_PROJECT_ENVIRONMENT=$RUNNER_TEMP/tierwork pipx run uv sync --locked --no-dev --project "$GITHUB_ACTION_PATH"
        # The sandbox needs user namespaces, which Ubuntu 24.04 restricts. Other systems have no such setting.
        sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0

    - name: Run the job
      if: steps.install.outcome == 'success'
      shell: bash
      # Inputs and the event reach the script as variables, so that no text of theirs is run as a command.
      env:
        ANTHROPIC_API_KEY: ${{ inputs.anthropic-api-key }}
        GH_TOKEN: ${{ inputs.github-token }}
        ACTION_HAS_DEFAULT_TOKEN: ${{ inputs.github-token == github.token }}
        ISSUE: ${{ github.event.issue.number }}
        PULL_REQUEST: ${{ github.event.pull_request.html_url }}
        SETUP: ${{ inputs.setup }}
        CHECK: ${{ inputs.check }}
        BUDGET: ${{ inputs.budget }}
        DEADLINE: ${{ inputs.deadline }}
      run: |
        git config --replace-all "credential.$GITHUB_SERVER_URL.helper" \
          '!f() { echo username=x-access-token; echo "password=$GH_TOKEN"; }; f'
        flags=(--unattended --output-dir "$RUNNER_TEMP/tierwork-job" ${DEADLINE:+--set "deadline=$DEADLINE"})
        flags+=(${SETUP:+--setup "$SETUP"} ${CHECK:+--check "$CHECK"} ${BUDGET:+--budget "$BUDGET"})
        if [ -n "$PULL_REQUEST" ]; then
          "$RUNNER_TEMP/tierwork/bin/tierwork" update "$PULL_REQUEST" "${flags[@]}"
        else
          "$RUNNER_TEMP/tierwork/bin/tierwork" run --issue "$ISSUE" --pr "${flags[@]}"
        fi

    # The database ends with the runner. `wait` writes the branch of a job that was interrupted.
    - name: Bundle the work
      if: always() && steps.install.outcome == 'success'
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.github-token }}
      run: |
        "$RUNNER_TEMP/tierwork/bin/tierwork" wait --all --timeout 60 || true
        mkdir -p "$RUNNER_TEMP/tierwork-job"
        if [ -n "$(git rev-list -1 --branches --not HEAD)" ]; then
          git bundle create --quiet "$RUNNER_TEMP/tierwork-job/work.bundle" --branches --not HEAD
        fi

    # Enterprise Server takes only v3, and github.com refuses any action that names v3, so there the workflow uploads.
    - name: Keep the work
      if: always() && steps.install.outcome == 'success' && (github.server_url == 'https://github.com' || endsWith(github.server_url, '.ghe.com'))
      uses: actions/upload-artifact@v6
      with:
        name: tierwork-job-${{ github.run_attempt }}
        path: ${{ runner.temp }}/tierwork-job
        if-no-files-found: ignore
