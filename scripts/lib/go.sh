#!/bin/sh
# Stands as `go` in the tests' copy of the toolchain.
bin=$(dirname "$0")
if [ -n "${GOCACHE:-}" ] && [ ! -e "$GOCACHE" ]; then
  mkdir -p "$GOCACHE"
  cp -R "$bin/../compiled/." "$GOCACHE"
fi
exec "$bin/real-go" "$@"
