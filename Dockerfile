FROM rust:1.95-bookworm AS build
ARG FEATURES="postgres-tls temporal"
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo install --locked --profile dist --path . --root /installed --features "$FEATURES"

FROM debian:bookworm-slim
# git is for checkouts, bubblewrap for commands, curl for the health check, and tini reaps what commands leave behind.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap ca-certificates curl git tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /data --no-create-home --shell /usr/sbin/nologin sluicegate \
    && install --directory --owner sluicegate --group sluicegate --mode 700 /data
COPY --from=build /installed/bin/sluicegate /usr/local/bin/
ENV SLUICEGATE_DATA_DIR=/data SLUICEGATE_LISTEN=0.0.0.0:8080
USER 10001
VOLUME /data
EXPOSE 8080
HEALTHCHECK --start-period=30s CMD ["curl", "--fail", "--silent", "http://127.0.0.1:8080/readyz"]
ENTRYPOINT ["tini", "--", "sluicegate"]
CMD ["serve"]
