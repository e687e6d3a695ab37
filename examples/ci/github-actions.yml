# Builds, checks and publishes the project's images on a runner that has the plugin installed.
# The tag v1.2.0 of Acme/Shop publishes ghcr.io/acme/shop/PROJECT-IMAGE:1.2.0, and :latest.
name: Agent images

on:
  push:
    tags: ["v*"]

permissions:
  contents: read
  packages: write

defaults:
  run:
    shell: bash

jobs:
  publish:
    runs-on: self-hosted
    env:
      # Without this the images would be pushed to Docker Hub. The plugin lowers any capitals in it.
      HARNESS_REGISTRY: ghcr.io/${{ github.repository }}
    steps:
      - uses: actions/checkout@v4
      - name: Take the version from the tag
        run: echo "HARNESS_VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
      - name: Log in
        env:
          TOKEN: ${{ secrets.GITHUB_TOKEN }}
        run: echo "$TOKEN" | docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
      - name: Build, check and publish
        run: |
          # This build reads the cache in each image's :latest, so it comes first. The next two find its layers on the engine.
          docker harness images build --cache-from :latest
          docker harness doctor --build-images
          docker harness images build --cache-to type=inline --push --tag latest
      - name: Clean up
        if: always()
        run: |
          docker logout ghcr.io
          docker harness prune -f
