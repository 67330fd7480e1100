name: Tierwork
description: Turns a labelled issue into a pull request, and updates that pull request after a review.

inputs:
  anthropic-api-key:
    description: The key for the models.
    required: true
  github-token:
    description: Pushes, opens the pull request and replies. What the default token pushes starts no other workflow.
    default: ${{ github.token }}
  setup:
    description: The command that installs dependencies.
  check:
    description: A command that must pass on the result.
  budget:
    description: The most that one job may cost, in USD.

runs:
  using: composite
  steps:
    - name: Install Tierwork
      shell: bash
      run: |
        pipx install "$GITHUB_ACTION_PATH"
        # The sandbox needs user namespaces, which Ubuntu 24.04 restricts. Other systems have no such setting.
        sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0

    - name: Run the job
      shell: bash
      # Inputs and the event reach the script as variables, so that no text of theirs is run as a command.
      env:
        ANTHROPIC_API_KEY: ${{ inputs.anthropic-api-key }}
        GH_TOKEN: ${{ inputs.github-token }}
        ISSUE: ${{ github.event.issue.number }}
        PULL_REQUEST: ${{ github.event.pull_request.html_url }}
        SETUP: ${{ inputs.setup }}
        CHECK: ${{ inputs.check }}
        BUDGET: ${{ inputs.budget }}
      run: |
        gh auth setup-git
        flags=(--unattended ${SETUP:+--setup "$SETUP"} ${CHECK:+--check "$CHECK"} ${BUDGET:+--budget "$BUDGET"})
        if [ -n "$PULL_REQUEST" ]; then
          tierwork update "$PULL_REQUEST" "${flags[@]}"
        else
          tierwork run --issue "$ISSUE" --pr "${flags[@]}"
        fi
