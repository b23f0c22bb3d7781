# shellcheck shell=bash
# Real services, with their data in a scratch folder that goes when the script ends.

: "${root:?}"
scratch=$(mktemp -d)
# Sandboxes make and remove files by the thousand, which is quicker in memory where there is plenty.
if [ -z "${scratch_on_disk:-}" ] && [ "$(id -u)" = 0 ] && [ "$(awk '/^MemAvailable/ {print $2}' /proc/meminfo)" -gt 12000000 ]; then
  mount -t tmpfs -o size=75% scratch "$scratch" 2>/dev/null || true
fi
chmod 755 "$scratch"
export NIGHTMEND_TEST_SCRATCH=$scratch
started=()

stop_services() {
  local name
  for name in "${started[@]}"; do "$root/scripts/service" stop "$name" "$scratch" >/dev/null 2>&1 || true; done
  ! mountpoint -q "$scratch" || umount --lazy "$scratch"
  rm -rf "$scratch"
}
trap stop_services EXIT

# Each service's URL goes into NIGHTMEND_TEST_<NAME>.
start() {
  local name url
  for name in "$@"; do
    [[ " ${started[*]} " != *" $name "* ]] || continue
    started+=("$name")
    url=$("$root/scripts/service" start "$name" "$scratch")
    export "NIGHTMEND_TEST_${name^^}=$url"
  done
}

# Builds the shipped Dockerfile on a base made from Debian's packages, so no image registry is needed.
need_sandbox_image() {
  local docker=(env DOCKER_BUILDKIT=0 docker -H "$NIGHTMEND_TEST_DOCKER") log=$scratch/image.log
  if ! "${docker[@]}" image inspect nightmend-test-base >/dev/null 2>&1; then
    say "Making the sandbox's image. The first time takes some minutes."
    need 'debootstrap:test -x /usr/sbin/debootstrap' 'debian-archive-keyring:ls /usr/share/keyrings/debian-archive-keyring.*'
    as_root /usr/sbin/debootstrap --variant=minbase trixie "$scratch/base" >"$log" 2>&1 || die "$(tail "$log")"
    echo force-unsafe-io | as_root tee "$scratch/base/etc/dpkg/dpkg.cfg.d/fast" >/dev/null
    as_root tar -C "$scratch/base" -c . | "${docker[@]}" import - nightmend-test-base >/dev/null
    as_root rm -rf "$scratch/base"
  fi
  "${docker[@]}" build --network host --build-arg BASE=nightmend-test-base --target core -t nightmend-sandbox - \
    <"$root/images/sandbox.Dockerfile" >"$log" 2>&1 || die "$(tail "$log")"
}
