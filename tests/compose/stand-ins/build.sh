#!/usr/bin/env bash
# Builds stand-ins for the official base images, for a machine that reaches Debian's packages but no image registry.
#
#   build.sh debian postgres rust
#
# Each becomes legwork-stand-in/NAME, unless that exists. Needs a Debian host with mmdebstrap, whose release and
# package sources they take.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

debian() {
    local sources
    sources=$(find /etc/apt/sources.list /etc/apt/sources.list.d/debian.sources -size +0 2>/dev/null || true)
    apt-config dump Acquire >"$work/apt.conf"
    # shellcheck disable=SC1091,SC2086
    mmdebstrap --quiet --variant=apt --aptopt="$work/apt.conf" \
        --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
        "$(. /etc/os-release && echo "$VERSION_CODENAME")" "$work/debian.tar" $sources
    docker import --change 'CMD ["bash"]' "$work/debian.tar" legwork-stand-in/debian
}

postgres() {
    docker build --quiet --tag legwork-stand-in/postgres --file "$here/postgres.Dockerfile" "$here"
}

rust() {
    local toolchain
    toolchain=$(rustc --print sysroot)
    mkdir -p "$work/rust/toolchain"
    cp -a "$toolchain/bin" "$toolchain/lib" "$work/rust/toolchain"
    # The host's roots, in case it reaches crates.io through a proxy.
    cp "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" "$work/rust/roots.pem"
    docker build --quiet --tag legwork-stand-in/rust --file "$here/rust.Dockerfile" "$work/rust"
}

for name in "$@"; do
    case $name in
    debian | postgres | rust) docker image inspect "legwork-stand-in/$name" >/dev/null 2>&1 || "$name" ;;
    *) echo "there is no stand-in named $name" >&2 && exit 2 ;;
    esac
done
