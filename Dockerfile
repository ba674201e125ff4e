FROM --platform=$BUILDPLATFORM node:22-bookworm-slim AS assets
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --omit=dev --no-audit --no-fund --ignore-scripts
COPY scripts/vendor-assets.mjs scripts/
COPY templ/ui/icon.go templ/ui/
RUN mkdir -p static/vendor && node scripts/vendor-assets.mjs

FROM --platform=$BUILDPLATFORM golang:1.26-bookworm AS build
WORKDIR /src
COPY . .
COPY --from=assets /src/node_modules node_modules
COPY --from=assets /src/static/vendor static/vendor
ARG TARGETARCH
ARG VERSION=0.0.0
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOARCH=$TARGETARCH go build -ldflags "-s -w -X main.release=$VERSION" -o /out/saltern ./cmd/saltern \
 && mkdir /out/licenses && cp LICENSE NOTICE /out/licenses \
 && scripts/notices.sh >/out/licenses/THIRD-PARTY-NOTICES

FROM debian:bookworm-slim
# pg_dump cannot read a newer server, and Debian has only one version, so the others come from PostgreSQL's own repository.
ARG POSTGRES_CLIENTS="16 17 18"
# The server is for the demo and the private database, whose volumes need version 15. Its package's own cluster and key are not wanted.
RUN mkdir -p /etc/postgresql-common/createcluster.d \
 && echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.d/saltern.conf \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates postgresql-15 \
 && /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh -y \
 && for major in $POSTGRES_CLIENTS; do \
      DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "postgresql-client-$major" || exit; \
    done \
 && rm -rf /var/lib/apt/lists/* /etc/ssl/private/ssl-cert-snakeoil.key \
 && groupadd --gid 10001 saltern \
 && useradd --uid 10001 --gid saltern --home-dir /var/lib/saltern --no-create-home --shell /usr/sbin/nologin saltern \
 && install -d -o saltern -g saltern -m 700 /var/lib/saltern
COPY --from=build /out/saltern /usr/bin/saltern
COPY --from=build /out/licenses /usr/share/licenses/saltern
LABEL org.opencontainers.image.title=Saltern org.opencontainers.image.licenses=Apache-2.0
ENV SALTERN_LISTEN=:8080 SALTERN_DATA_DIR=/var/lib/saltern
USER 10001:10001
VOLUME /var/lib/saltern
EXPOSE 8080
HEALTHCHECK --interval=15s --timeout=10s --start-period=2m CMD ["saltern", "health"]
ENTRYPOINT ["saltern"]
CMD ["serve"]
