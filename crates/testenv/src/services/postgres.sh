# shellcheck shell=sh
# Every user is a superuser, and any password will do.
initdb --pgdata "$FOLDER/data" --username postgres --auth trust --encoding UTF8 --no-sync
{
  for name in sandbox $USERS; do printf 'CREATE ROLE "%s" SUPERUSER LOGIN\n' "$name"; done
  for name in sandbox $USERS $DATABASES; do printf 'CREATE DATABASE "%s"\n' "$name"; done
} | postgres --single -F -c exit_on_error=off -D "$FOLDER/data" postgres
pg_ctl --pgdata "$FOLDER/data" --wait --options "-F -h 127.0.0.1 -p $PORT -k $FOLDER -c shared_buffers=32MB" start
printf '%s\n' PGHOST=127.0.0.1 "PGPORT=$PORT" >"$FOLDER/variables"
