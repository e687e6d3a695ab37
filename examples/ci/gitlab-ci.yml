# Builds, checks and publishes the project's images on a shell runner that has the plugin installed.
publish:
  rules:
    - if: $CI_COMMIT_TAG
  variables:
    HARNESS_VERSION: $CI_COMMIT_TAG
  script:
    - echo "$CI_REGISTRY_PASSWORD" | docker login "$CI_REGISTRY" --username "$CI_REGISTRY_USER" --password-stdin
    - docker harness doctor --build-images
    - docker harness images build --push --tag latest --cache-to type=inline --format json >images.jsonl
  after_script:
    - docker harness prune -f
  artifacts:
    paths: [images.jsonl]
