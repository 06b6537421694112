ARG RUST_IMAGE=rust:1.95-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

# All of the image but the binary. It comes first so that `--target runtime` compiles nothing.
FROM ${RUNTIME_IMAGE} AS runtime
# A new volume takes its owner from the folder that it is mounted on.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /data legwork \
    && install -d -o legwork -g legwork -m 700 /data /cache /secrets
ENV LEGWORK_DATA_DIR=/data \
    HF_HOME=/cache \
    LEGWORK_LISTEN=0.0.0.0:50051 \
    LEGWORK_HTTP_LISTEN=0.0.0.0:8080
USER 10001:10001
WORKDIR /data
EXPOSE 50051 8080
HEALTHCHECK --interval=5s --timeout=5s --start-period=60s CMD ["legwork", "health"]
ENTRYPOINT ["legwork"]
CMD ["serve"]

# The workspace with empty programs. It changes only with the manifests, so the dependencies' layer stays cached.
FROM ${RUST_IMAGE} AS outline
COPY . /source
WORKDIR /source
RUN mkdir /outline \
    && echo 'fn main() {}' >/tmp/empty.rs \
    && find . -name 'Cargo.*' -exec cp --parents {} /outline \; \
    && find . -regextype egrep -regex '.*/(lib|main|build|benches/[^/]*)\.rs' -exec install -D /tmp/empty.rs /outline/{} \;

FROM ${RUST_IMAGE} AS build
# `false` lets a machine with little memory build it.
ARG CARGO_PROFILE_RELEASE_LTO=true
WORKDIR /source
COPY --from=outline /outline .
RUN cargo build --release --locked --package legwork
COPY . .
# Cargo goes by file times, and the real sources may be older than the empty ones.
RUN find . -path ./target -prune -o -name '*.rs' -exec touch {} + \
    && cargo build --release --locked --package legwork \
    && strip target/release/legwork

FROM runtime
COPY --from=build /source/target/release/legwork /usr/local/bin/legwork
