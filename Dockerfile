# The stages behind docker-bake.hcl.
ARG GO_VERSION=1.26

FROM --platform=$BUILDPLATFORM golang:${GO_VERSION} AS source
WORKDIR /src
COPY . .

FROM source AS build
ARG TARGETOS TARGETARCH VERSION=v0.1.0-dev COMMIT=unknown GOPROXY GOFLAGS
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache \
    GOOS=$TARGETOS GOARCH=$TARGETARCH make build DESTDIR=/out

FROM scratch AS binary
COPY --from=build /out /

FROM source AS test
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache make test-unit

FROM source AS lint
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache make lint

FROM source AS validate-docs
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache make validate-docs

FROM source AS dist
ARG VERSION=v0.1.0-dev COMMIT=unknown
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache make dist

FROM scratch AS release
COPY --from=dist /src/dist /
