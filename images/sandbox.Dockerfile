# The image that sandboxes run in. `--target core` stops at Python, Node, Rust and Redis.
#   docker build -t nightmend-sandbox - < images/sandbox.Dockerfile
ARG BASE=debian:trixie-slim
ARG MICROMAMBA=mambaorg/micromamba:2

FROM ${BASE} AS core
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      bubblewrap ca-certificates curl file g++ git jq make openssh-client pkg-config ripgrep unzip wget \
      python3 python3-dev python3-pip python3-venv \
      nodejs npm \
      cargo rustc \
      redis-server \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb

# Debian has no .NET.
FROM ${MICROMAMBA} AS dotnet
RUN micromamba create --yes --prefix /tmp/dotnet --always-copy --override-channels --channel conda-forge dotnet-sdk=10

FROM core
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      golang-go \
      ruby ruby-dev bundler \
      default-jdk-headless maven \
      php-cli php-mbstring php-xml composer phpunit \
      libicu76 \
      postgresql mariadb-server \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb \
 && ln -s ../lib/dotnet/dotnet /usr/local/bin/dotnet
COPY --from=dotnet --chown=0:0 /tmp/dotnet/lib/dotnet /usr/local/lib/dotnet
