# shellcheck shell=sh
redis-server --bind 127.0.0.1 --port "$PORT" --dir "$FOLDER" --save '' --requirepass "${LOGINS#*:}" &
until grep -qi 'ready to accept' "$FOLDER/log"; do kill -0 $! && sleep 0.02 || exit 1; done
