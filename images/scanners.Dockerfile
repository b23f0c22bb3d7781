# The sandbox's image with the outside scanners, at the versions that nightmend asks for.
# Those written in Python are not here: nightmend installs them from your index.
#   docker build -t nightmend-scanners - < images/scanners.Dockerfile
ARG BASE=nightmend-sandbox
ARG MICROMAMBA=mambaorg/micromamba:2
ARG GITLEAKS=zricethezav/gitleaks:v8.24.0
ARG TRUFFLEHOG=trufflesecurity/trufflehog:3.90.5

FROM ${GITLEAKS} AS gitleaks
FROM ${TRUFFLEHOG} AS trufflehog
FROM ${MICROMAMBA} AS osv
RUN micromamba create --yes --prefix /tmp/osv --always-copy --override-channels --channel conda-forge osv-scanner=2.2.2

FROM ${BASE}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends clamav \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
COPY --from=gitleaks /usr/bin/gitleaks /usr/local/bin/
COPY --from=trufflehog /usr/bin/trufflehog /usr/local/bin/
COPY --from=osv --chown=0:0 /tmp/osv/bin/osv-scanner /usr/local/bin/
