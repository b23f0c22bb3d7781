# The default image of the Docker sandbox: Python, Node and Rust, with a C compiler for their extensions.
#   docker build -t nightmend-sandbox - < images/sandbox.Dockerfile
ARG BASE=debian:trixie-slim
FROM ${BASE}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      ca-certificates curl git g++ make pkg-config \
      python3 python3-dev python3-pip python3-venv \
      nodejs npm \
      cargo rustc \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
