# Set MESHGOV_PACKAGE to where pip finds meshgov: a wheel, or a git+ URL.
# With MESHGOV_URL and MESHGOV_API_KEY set, the gate asks the server. Without, it compares with the target branch.
meshgov-gate:
  image: python:3.11
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  before_script:
    - pip install --quiet "meshgov[all] @ $MESHGOV_PACKAGE"
  script:
    - if [ -z "${MESHGOV_URL:-}" ]; then set -- --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA"; fi
    - meshgov gate contracts "$@" --format junit > meshgov-gate.xml || true
    - meshgov gate contracts "$@"
  artifacts:
    when: always
    reports:
      junit: meshgov-gate.xml
