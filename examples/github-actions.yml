# Copy to .github/workflows/fuzz.yml, and set the repository variable HARROW_GIT_URL to where Harrow is cloned from.
name: Fuzz
on:
  pull_request:
  push:
    branches: [main]

permissions:
  actions: read # for uploading SARIF in a private repository
  contents: read
  security-events: write

jobs:
  fuzz:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
          submodules: recursive

      - name: Install Harrow
        env:
          HARROW_GIT_URL: ${{ vars.HARROW_GIT_URL }}
          HARROW_NO_DASHBOARD: "1"
        run: |
          git clone --depth 1 "$HARROW_GIT_URL" "$RUNNER_TEMP/harrow"
          make -C "$RUNNER_TEMP/harrow" setup
          echo "$RUNNER_TEMP/harrow/.venv/bin" >> "$GITHUB_PATH"
          echo "HARROW_HOME=$RUNNER_TEMP/harrow-home" >> "$GITHUB_ENV"

      - name: Restore the corpus and the findings
        uses: actions/cache/restore@v4
        with:
          path: ${{ runner.temp }}/harrow-home
          key: harrow-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: harrow-

      - name: Fuzz
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: harrow ci --time 5m ${BASE:+--base "$BASE"}

      - name: Upload the findings
        if: ${{ !cancelled() && hashFiles('harrow.sarif') != '' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: harrow.sarif

      # Not in a public repository, where anyone could download them.
      - name: Upload the reports and reproducers
        if: ${{ failure() && github.event.repository.private }}
        uses: actions/upload-artifact@v4
        with:
          name: crashes
          path: ${{ runner.temp }}/harrow-home/output/*/crashes
          if-no-files-found: ignore

      # Only the main branch saves, so that a pull request's own bug stays new when its check runs again.
      - name: Keep only what the next run needs
        if: ${{ !cancelled() && github.event_name == 'push' }}
        run: harrow prune --older-than 0

      - name: Save the corpus and the findings
        if: ${{ !cancelled() && github.event_name == 'push' }}
        uses: actions/cache/save@v4
        with:
          path: ${{ runner.temp }}/harrow-home
          key: harrow-${{ github.run_id }}-${{ github.run_attempt }}
