# Builds, checks and publishes the project's images on a shell runner that has the plugin installed.
# The tag v1.2.0 of acme/shop publishes REGISTRY/acme/shop/PROJECT-IMAGE:1.2.0, and :latest.
publish:
  rules:
    - if: $CI_COMMIT_TAG =~ /^v/
  variables:
    # Without this the images would be pushed to Docker Hub.
    HARNESS_REGISTRY: $CI_REGISTRY_IMAGE
  script:
    - export HARNESS_VERSION="${CI_COMMIT_TAG#v}"
    - echo "$CI_REGISTRY_PASSWORD" | docker login "$CI_REGISTRY" --username "$CI_REGISTRY_USER" --password-stdin
    # This build reads the cache in each image's :latest, so it comes first. The next two find its layers on the engine.
    - docker harness images build --cache-from :latest
    - docker harness doctor --build-images
    - docker harness images build --cache-to type=inline --push --tag latest --format json >images.jsonl
  after_script:
    # This runs in a new shell, which does not have what the script exported.
    - docker harness --image-version "${CI_COMMIT_TAG#v}" prune -f
  artifacts:
    paths: [images.jsonl]
