# shellcheck shell=bash
# Real services on loopback, with their data in a scratch folder that goes when the script ends.

scratch=$(mktemp -d)
chmod 755 "$scratch"
export NIGHTMEND_TEST_SCRATCH=$scratch
stops=()

stop_services() {
  local stop
  for stop in "${stops[@]}"; do "$stop" >/dev/null 2>&1 || true; done
  rm -rf "$scratch"
}
trap stop_services EXIT

free_port() { python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'; }

# Servers refuse to run as root, so root runs each as the user that its package made.
as_service() {
  local user=$1
  shift
  if [ "$(id -u)" = 0 ]; then (cd / && setpriv --reuid "$user" --regid "$user" --clear-groups "$@"); else "$@"; fi
}

service_folder() {
  mkdir "$scratch/$2"
  [ "$(id -u)" != 0 ] || chown "$1" "$scratch/$2"
}

stop_postgres() { as_service postgres "$postgres_bin/pg_ctl" -D "$scratch/postgres" -m immediate stop; }

start_postgres() {
  local port
  [ -z "${postgres_bin:-}" ] || return 0
  need 'postgresql:ls /usr/lib/postgresql/*/bin/initdb'
  postgres_bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
  port=$(free_port)
  service_folder postgres postgres
  as_service postgres "$postgres_bin/initdb" -D "$scratch/postgres" -U postgres -A trust -E UTF8 --no-sync >/dev/null
  printf '%s\n' "port = $port" "listen_addresses = '127.0.0.1'" "unix_socket_directories = ''" "max_connections = 200" \
    >>"$scratch/postgres/postgresql.conf"
  stops+=(stop_postgres)
  as_service postgres "$postgres_bin/pg_ctl" -D "$scratch/postgres" -l "$scratch/postgres/log" -w start >/dev/null
  export NIGHTMEND_TEST_POSTGRES=postgres://postgres@127.0.0.1:$port
}
