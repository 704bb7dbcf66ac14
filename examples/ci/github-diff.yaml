# Save as .github/workflows/pennant-diff.yaml, with github-comment.yaml beside it.
# This workflow reads the pull request's files, so it gets no secret and cannot write.
name: Pennant diff
on: pull_request
permissions:
  contents: read
concurrency:
  group: pennant-diff-${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  diff:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
    # Pennant has no release yet, so it is built from source. Set these two repository
    # variables to where its source is, and to the full hash of the commit that your hub runs.
    - uses: actions/checkout@v4
      with:
        repository: ${{ vars.PENNANT_REPOSITORY }}
        ref: ${{ vars.PENNANT_COMMIT }}
        path: pennant
        persist-credentials: false
    - uses: actions/setup-go@v5
      with:
        go-version-file: pennant/go.mod
        cache-dependency-path: pennant/go.sum
    - run: go -C pennant install ./cmd/pennant

    # The checkout is the pull request merged into its base, and its first parent is that base.
    - uses: actions/checkout@v4
      with:
        path: repository
        fetch-depth: 20
        persist-credentials: false
    - name: Preview
      run: |
        code=0
        pennant diff repository --base 'HEAD^1' -o markdown > comment.md || code=$?
        if [ ! -s comment.md ]; then
          printf '### Pennant diff\n\nThe repository could not be read. The log of the check says why.\n' > comment.md
        fi
        cat comment.md >> "$GITHUB_STEP_SUMMARY"
        [ "$code" -le 1 ]
    - name: Validate
      run: pennant validate repository
    - uses: actions/upload-artifact@v4
      if: ${{ !cancelled() }}
      with:
        name: pennant-diff
        path: comment.md
        retention-days: 1
