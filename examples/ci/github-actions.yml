# Copy to .github/workflows/redfarm.yml. See docs/ci.md for the files that it expects.
name: redfarm

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  security-events: write

jobs:
  scan:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      # Repository variables: redfarm's git URL, and the commit to build.
      REDFARM_GIT: ${{ vars.REDFARM_GIT }}
      REDFARM_REV: ${{ vars.REDFARM_REV }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/cache@v4
        id: cache
        with:
          path: ~/.cargo/bin/redfarm
          key: redfarm-${{ runner.os }}-${{ env.REDFARM_REV }}

      - name: Install redfarm
        if: steps.cache.outputs.cache-hit != 'true'
        run: cargo install --locked --git "$REDFARM_GIT" --rev "$REDFARM_REV" redfarm

      # Start the application under test here.

      - name: Scan
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          redfarm triage import redteam/triage.json
          redfarm run --cases redteam/cases.yaml --baseline redteam/baseline.jsonl --redact \
            --tag "commit=$GITHUB_SHA" -o redfarm.sarif -o redfarm.md -o redfarm.html -o redfarm.jsonl

      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('redfarm.md') != '' }}
        run: cat redfarm.md >> "$GITHUB_STEP_SUMMARY"

      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() && hashFiles('redfarm.sarif') != '' }}
        with:
          sarif_file: redfarm.sarif
          category: redfarm

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: redfarm
          path: |
            redfarm.html
            redfarm.jsonl
