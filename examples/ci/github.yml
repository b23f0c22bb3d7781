# Save as .github/workflows/nightmend.yml, and set the variable NIGHTMEND_GIT to nightmend's git URL.
name: nightmend
on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * *"
permissions:
  actions: read
  contents: read
  security-events: write
jobs:
  scan:
    runs-on: ubuntu-latest
    env:
      SOURCE: ${{ vars.NIGHTMEND_GIT }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: source
        run: echo "commit=$(git ls-remote "$SOURCE" HEAD | head -n 1 | cut -f1)" >>"$GITHUB_OUTPUT"
      - id: cache
        uses: actions/cache/restore@v4
        with:
          path: ~/.cargo/bin/nightmend
          key: nightmend-${{ steps.source.outputs.commit }}
      - if: steps.cache.outputs.cache-hit != 'true'
        run: cargo install --locked --git "$SOURCE" nightmend
      # Saved now, since a job that fails on a finding would save nothing at its end.
      - if: steps.cache.outputs.cache-hit != 'true'
        uses: actions/cache/save@v4
        with:
          path: ~/.cargo/bin/nightmend
          key: ${{ steps.cache.outputs.cache-primary-key }}
      # It fails the job on a high or critical finding, and on a scan that could not read everything.
      - id: scan
        run: nightmend scan . --fail-on high --format sarif >"$RUNNER_TEMP/nightmend.sarif"
      - if: ${{ !cancelled() && steps.scan.outcome != 'skipped' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ runner.temp }}/nightmend.sarif
          category: nightmend
