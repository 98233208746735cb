# Fixes the failing tests of each repo in a matrix, and opens a pull request where the verdict is `verified`.
# Where it is not, both of that repo's jobs fail. For one repo, leave out `strategy` and `repository`.
#
# REPOS is a list such as ["my-org/shop", "my-org/billing"].
# GREENLIGHT_PACKAGE is the address of the file that `npm pack` writes.
# `npm ci` stands for whatever the repo's tests need.
#
# The model's code runs in the sandbox, with no network and without the key. A later step of that job could
# still run what it wrote, so the token that can push goes only to a second job, which applies a patch.
on: workflow_dispatch
permissions:
  contents: read
jobs:
  fix:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        repo: ${{ fromJSON(vars.REPOS) }}
    steps:
      - uses: actions/checkout@v5
        with:
          repository: ${{ matrix.repo }}
          token: ${{ secrets.READ_TOKEN }}
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: npm ci && npm install --global "$GREENLIGHT_PACKAGE"
        env:
          GREENLIGHT_PACKAGE: ${{ vars.GREENLIGHT_PACKAGE }}
      - run: |
          sudo apt-get update && sudo apt-get install -y bubblewrap socat
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: greenlight --fix --mode sandbox --max-cost 2
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - run: git add -A && git diff --cached --binary > "$RUNNER_TEMP/fix.patch"
      - uses: actions/upload-artifact@v4
        with:
          name: fix-${{ strategy.job-index }}
          path: ${{ runner.temp }}/fix.patch
  propose:
    needs: fix
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        repo: ${{ fromJSON(vars.REPOS) }}
    steps:
      - uses: actions/checkout@v5
        with:
          repository: ${{ matrix.repo }}
          token: ${{ secrets.WRITE_TOKEN }}
      - uses: actions/download-artifact@v5
        with:
          name: fix-${{ strategy.job-index }}
          path: ${{ runner.temp }}
      - run: |
          test -s "$RUNNER_TEMP/fix.patch" || exit 0
          git switch -c "greenlight/$GITHUB_RUN_ID"
          git apply --index "$RUNNER_TEMP/fix.patch"
          git -c user.name=Greenlight -c user.email=greenlight@example.com commit -m 'Fix the failing tests'
          git push -u origin HEAD
          gh pr create --fill
        env:
          GH_TOKEN: ${{ secrets.WRITE_TOKEN }}
