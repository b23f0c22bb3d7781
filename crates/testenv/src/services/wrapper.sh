# shellcheck shell=sh
# Starts each service, runs each preparing step, and then becomes the command.
# Their scripts lie beside this one.
for name in $NIGHTMEND_SERVICES; do
  folder=/tmp/services/$name
  rm -rf "$folder" && mkdir -p "$folder" && : >"$folder/variables"
  # The project's variables are not the service's.
  if ! env -i PATH="$PATH" HOME="$folder" LANG=C.UTF-8 FOLDER="$folder" sh -ef "${0%/*}/service-$name" >"$folder/log" 2>&1 </dev/null; then
    echo "error: the service $name did not start: $(tail -n 3 "$folder/log")"
    exit 97
  fi
  while IFS='=' read -r variable value; do
    printenv "$variable" >/dev/null || export "$variable=$value"
  done <"$folder/variables"
done
# What a step runs is no test.
for step in $NIGHTMEND_STEPS; do
  env -u NIGHTMEND_REPORT -u NIGHTMEND_REPORTS sh "${0%/*}/step-$step" </dev/null || echo "$step" >>"${0%/*}/failed"
done
exec "$@"
