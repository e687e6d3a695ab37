# Builds, checks and publishes the project's images on a runner that has the plugin installed.
name: Agent images

on:
  push:
    tags: ["v*"]

permissions:
  contents: read
  packages: write

jobs:
  publish:
    runs-on: self-hosted
    env:
      HARNESS_VERSION: ${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v4
      - name: Log in
        env:
          TOKEN: ${{ secrets.GITHUB_TOKEN }}
        run: echo "$TOKEN" | docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
      - run: docker harness doctor --build-images
      - run: docker harness images build --push --tag latest --cache-to type=inline
      - if: always()
        run: docker harness prune -f
