# Copy this to .github/workflows/tierwork.yml. It has not run on GitHub; see docs/how-to/github-action.md.
name: Tierwork

on:
  issues:
    types: [labeled]
  pull_request_review:
    types: [submitted]

permissions:
  actions: read
  checks: read
  contents: write
  issues: write
  pull-requests: write
  statuses: read

jobs:
  tierwork:
    if: >-
      github.event.label.name == 'tierwork' ||
      (github.event.review.state != 'approved' && github.event.sender.type != 'Bot' &&
       github.event.pull_request.head.repo.full_name == github.repository &&
       startsWith(github.event.pull_request.head.ref, 'tierwork/'))
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    concurrency: tierwork-${{ github.event.issue.number || github.event.pull_request.number }}
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.repository.default_branch }}
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/tierwork@main # the repository that has your copy of Tierwork
        with:
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          budget: 5
