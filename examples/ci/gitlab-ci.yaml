# Add to .gitlab-ci.yml, and set these CI/CD variables:
#   PENNANT_URL, PENNANT_COMMIT  Pennant has no release yet, so it is built from this git URL and commit.
#   PENNANT_COMMENT_TOKEN        Optional, and masked: a project access token with the role Reporter and the
#                                scope api. Give it the environment scope pennant-comment.
# A fork's pipeline has no token, so its preview is only linked from the merge request, as an artifact.
pennant-diff:
  image: golang:1.26
  rules:
  - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  variables:
    GIT_DEPTH: "0"
  before_script:
  - git init --quiet /tmp/pennant
  - git -C /tmp/pennant fetch --quiet --depth=1 "$PENNANT_URL" "$PENNANT_COMMIT"
  - git -C /tmp/pennant checkout --quiet FETCH_HEAD
  - go -C /tmp/pennant install ./cmd/pennant
  script:
  - |
    # A merged results pipeline runs on the merge; any other, on the branch as it left its target.
    base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}
    code=0
    pennant diff --base "$base" -o markdown > /tmp/comment.md || code=$?
    if [ ! -s /tmp/comment.md ]; then
      printf '### Pennant diff\n\nThe repository could not be read. The log of the job says why.\n' > /tmp/comment.md
    fi
    cp /tmp/comment.md pennant-diff.md
    [ "$code" -le 1 ]
  - pennant validate
  artifacts:
    when: always
    expose_as: Pennant diff
    paths: [pennant-diff.md]
    expire_in: 1 week

pennant-comment:
  image: alpine:3
  needs: [pennant-diff]
  rules:
  - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
    when: always
  environment: {name: pennant-comment, action: access}
  resource_group: pennant-comment-$CI_MERGE_REQUEST_IID
  variables:
    GIT_STRATEGY: none
    MARKER: <!-- pennant-diff -->
  script:
  - '[ -n "$PENNANT_COMMENT_TOKEN" ] || exit 0'
  - apk add --no-cache curl jq
  - |
    api() { curl --silent --show-error --fail --header "PRIVATE-TOKEN: $PENNANT_COMMENT_TOKEN" "$@"; }
    notes="$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
    { echo "$MARKER"; cat pennant-diff.md; } > body.md
    api "$CI_API_V4_URL/user" > user.json
    api "$notes?sort=asc&per_page=100" > notes.json
    id=$(jq --slurpfile user user.json \
      'map(select(.author.id == $user[0].id and (.body | startswith(env.MARKER))))[0].id // empty' notes.json)
    if [ -n "$id" ]; then
      api --request PUT --data-urlencode body@body.md "$notes/$id" > /dev/null
    else
      api --data-urlencode body@body.md "$notes" > /dev/null
    fi
