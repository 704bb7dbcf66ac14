# Save as .github/workflows/pennant-comment.yaml, on the default branch.
# This workflow may comment, also for a fork, so it checks nothing out and only passes text on.
name: Pennant comment
on:
  workflow_run:
    workflows: [Pennant diff]
    types: [completed]
permissions:
  actions: read
  pull-requests: write
concurrency:
  group: pennant-comment-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch }}
jobs:
  comment:
    if: github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.conclusion != 'cancelled'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
    - uses: actions/download-artifact@v4
      with:
        name: pennant-diff
        path: ${{ runner.temp }}/diff
        run-id: ${{ github.event.workflow_run.id }}
        github-token: ${{ github.token }}
    - name: Create or update the comment
      env:
        GH_TOKEN: ${{ github.token }}
        HEAD_REF: ${{ github.event.workflow_run.head_repository.owner.login }}:${{ github.event.workflow_run.head_branch }}
        HEAD_SHA: ${{ github.event.workflow_run.head_sha }}
        MARKER: <!-- pennant-diff -->
      run: |
        # The pull request is found from the event, never from the artifact, which its author controls.
        number=$(gh api --method GET "repos/$GITHUB_REPOSITORY/pulls" -f "head=$HEAD_REF" \
          --jq 'map(select(.head.sha == env.HEAD_SHA))[0].number // empty')
        [ -n "$number" ] || exit 0 # closed, or overtaken by a newer push
        { echo "$MARKER"; head -c 65000 "$RUNNER_TEMP/diff/comment.md"; } > body.md
        ids=$(gh api --paginate "repos/$GITHUB_REPOSITORY/issues/$number/comments" \
          --jq '.[] | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARKER))) | .id')
        if [ -n "$ids" ]; then
          gh api --silent --method PATCH "repos/$GITHUB_REPOSITORY/issues/comments/${ids%%$'\n'*}" -F body=@body.md
        else
          gh api --silent "repos/$GITHUB_REPOSITORY/issues/$number/comments" -F body=@body.md
        fi
