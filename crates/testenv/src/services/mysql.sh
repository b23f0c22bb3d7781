# shellcheck shell=sh
# MariaDB or MySQL. Every user may do anything.
set -- --no-defaults --datadir="$FOLDER/data" --innodb-use-native-aio=0 --innodb-buffer-pool-size=32M --innodb-flush-log-at-trx-commit=0
if server=$(command -v mariadbd); then
  mariadb-install-db "$@" --auth-root-authentication-method=normal --skip-test-db --skip-name-resolve
else
  server=mysqld
  mysqld "$@" --initialize-insecure
fi
{
  for login in $LOGINS; do
    for host in localhost 127.0.0.1; do
      user="'${login%%:*}'@'$host'"
      echo "FLUSH PRIVILEGES; CREATE USER IF NOT EXISTS $user; ALTER USER $user IDENTIFIED BY '${login#*:}'; GRANT ALL ON *.* TO $user WITH GRANT OPTION;"
    done
  done | sed 's/; /;\n/g'
  for name in $DATABASES; do echo "CREATE DATABASE IF NOT EXISTS \`$name\`;"; done
} >"$FOLDER/first.sql"
"$server" "$@" --bind-address=127.0.0.1 --port="$PORT" --socket="$FOLDER/socket" --pid-file="$FOLDER/pid" \
  --character-set-server=utf8mb4 --init-file="$FOLDER/first.sql" &
until grep -q "socket: '$FOLDER/socket'" "$FOLDER/log"; do kill -0 $! && sleep 0.1 || exit 1; done
printf '%s\n' "MYSQL_UNIX_PORT=$FOLDER/socket" "MYSQL_TCP_PORT=$PORT" >"$FOLDER/variables"
