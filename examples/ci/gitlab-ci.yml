# Add to .gitlab-ci.yml. See docs/ci.md for the files that it expects.
# CI/CD variables: REDFARM_GIT (redfarm's git URL), REDFARM_REV (the commit to build), and the models' keys.
redfarm:
  image: rust:1.95
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  cache:
    key: redfarm-$REDFARM_REV
    paths: [.redfarm/]
    when: always
  before_script:
    - cargo install --locked --root .redfarm --git "$REDFARM_GIT" --rev "$REDFARM_REV" redfarm
    - export PATH="$PWD/.redfarm/bin:$PATH"
    # Start the application under test here.
  script:
    - redfarm triage import redteam/triage.json
    - >-
      redfarm run --cases redteam/cases.yaml --baseline redteam/baseline.jsonl --redact
      --tag "commit=$CI_COMMIT_SHA" -o redfarm.xml -o redfarm.html -o redfarm.jsonl
  artifacts:
    when: always
    paths: [redfarm.html, redfarm.jsonl]
    reports:
      junit: redfarm.xml
