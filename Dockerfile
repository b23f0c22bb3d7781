# nightmend alone, as a user who is not root.
#   docker build -t nightmend .
# With the toolchains too, for a worker that uses bubblewrap:
#   docker build -t nightmend-worker --build-arg BASE=nightmend-sandbox .
ARG BUILDER=rust:1-trixie
ARG BASE=debian:trixie-slim

FROM ${BUILDER} AS build
# A binary in the context, to take in place of building one.
ARG BINARY=
WORKDIR /source
COPY . .
RUN if [ -z "$BINARY" ]; then cargo build --locked --release --package nightmend; fi \
 && install -m 755 "${BINARY:-target/release/nightmend}" /nightmend

FROM ${BASE}
# The client is for signing commits with an SSH key.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates openssh-client \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb \
 && useradd --uid 10001 --user-group --home-dir /var/lib/nightmend --create-home nightmend
COPY --from=build /nightmend /usr/local/bin/nightmend
ENV NIGHTMEND_HOME=/var/lib/nightmend
USER 10001:10001
VOLUME /var/lib/nightmend
ENTRYPOINT ["nightmend"]
CMD ["--help"]
