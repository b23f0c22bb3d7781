# shellcheck shell=sh
mkdir "$FOLDER/data"
mongod --bind_ip 127.0.0.1 --port "$PORT" --dbpath "$FOLDER/data" --nounixsocket --wiredTigerCacheSizeGB 0.25 \
  --fork --logpath "$FOLDER/server.log"
