# shellcheck shell=bash
# Installs what a machine lacks. Sourced by the scripts, which set `root`.

: "${root:?}"
# shellcheck disable=SC2034 # The scripts that source this use it.
target=${CARGO_TARGET_DIR:-$root/target}

say() { printf '%s\n' "$*" >&2; }
die() { say "$*"; exit 2; }
has() { command -v "$1" >/dev/null; }

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"
  elif has sudo; then sudo "$@"
  else die "This needs root, and there is no sudo. Run as root: $*"
  fi
}

# Each argument is PACKAGE:TEST; the Debian package is installed if the test fails.
need() {
  local missing=() pair log
  for pair in "$@"; do
    eval "${pair#*:}" >/dev/null 2>&1 || missing+=("${pair%%:*}")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  has apt-get || die "Install your system's equivalents of these Debian packages, then run this again: ${missing[*]}"
  say "Installing ${missing[*]}"
  log=$(as_root sh -c 'apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"' sh "${missing[@]}" 2>&1) ||
    die "$log"
}

# Usage: pip_install FOLDER ARGUMENTS…
pip_install() {
  PIP_ROOT_USER_ACTION=ignore python3 -m pip --quiet --disable-pip-version-check install --no-warn-conflicts --upgrade --target "$@" >&2
}

# Installs conda-forge's PACKAGES under PREFIX, once. Usage: need_prefix PREFIX PACKAGES…
need_prefix() {
  local prefix=$1 installer=$target/conda-installer
  shift
  [ ! -e "$prefix/ready" ] || return 0
  say "Installing $*"
  rm -rf "$prefix"
  if has micromamba; then
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
  else
    [ -d "$installer/rattler" ] || pip_install "$installer" py-rattler==0.30.0
    PYTHONPATH=$installer python3 -B "$root/scripts/lib/conda_install.py" "$prefix" "$@"
  fi
  touch "$prefix/ready"
}

need_rust() {
  local wanted found
  [ ! -d "$HOME/.cargo/bin" ] || has cargo || PATH=$HOME/.cargo/bin:$PATH
  wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$root/Cargo.toml")
  found=$(rustc --version 2>/dev/null | cut -d' ' -f2) || true
  [ "$(printf '%s\n' "$wanted" "${found:-0}" | sort -V | head -n 1)" != "$wanted" ] || return 0
  say "Installing Rust, since $wanted or later is needed"
  if ! has rustup; then
    curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path --default-toolchain none
  fi
  PATH=$HOME/.cargo/bin:$PATH
  rustup toolchain install stable --profile default
  export RUSTUP_TOOLCHAIN=stable
}

# What building nightmend needs, and what it needs to mend Python and npm projects.
need_basics() {
  [ "$(uname -s)" = Linux ] || die "The sandbox needs Linux. Elsewhere, use a Linux virtual machine."
  need 'build-essential:has cc && has make' 'pkg-config:has pkg-config' 'libssl-dev:pkg-config --exists openssl' \
    'ca-certificates:test -d /etc/ssl/certs' 'curl:has curl' 'git:has git' 'bubblewrap:has bwrap' \
    'python3-pip:python3 -m pip --version' 'npm:has npm'
  need_rust
}
