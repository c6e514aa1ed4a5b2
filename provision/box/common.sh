# shellcheck shell=sh disable=SC2034
# What build-box.sh, check-box.sh and check-wine.sh share.

CHECKOUT=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
BOXES=$(realpath --canonicalize-missing -- "${MRCLAB_BOXES:-$CHECKOUT/boxes}")
SUITE=trixie
PATH=$PATH:/usr/sbin:/sbin

fail() {
    echo "${0##*/}: $2" >&2
    exit "$1"
}

step() {
    printf '\n== %s\n' "$1"
}

# require PROGRAM:PACKAGE...: root on x86-64, with these programs.
require() {
    [ "$(id -u)" = 0 ] || fail 3 "this needs root; run: sudo sh $0"
    [ "$(uname -sm)" = "Linux x86_64" ] || fail 3 "this needs Linux on x86-64; elsewhere, see docs/machines.md"
    missing=
    for program; do
        command -v "${program%:*}" >/dev/null || missing="$missing ${program#*:}"
    done
    [ -z "$missing" ] || fail 3 "some programs are missing; run: apt-get install$missing"
    unshare --mount --pid --fork true 2>/dev/null || fail 3 "this needs real root, or a privileged container"
}

# make_work_folder GIB: sets $work, which is removed when the script ends.
make_work_folder() {
    work=$(mktemp -d "${TMPDIR:-/var/tmp}/mrclab-box.XXXXXX")
    trap 'rm -rf --one-file-system "$work"' EXIT
    trap 'exit 1' HUP INT TERM
    chmod 755 "$work"
    [ "$(df --output=avail --block-size=1G "$work" | tail -n 1)" -ge "$1" ] ||
        fail 3 "this needs $1 GB free in ${work%/*}; make room, or set TMPDIR"
}

# make_root PACKAGE,...: sets $root, a fresh Debian in the work folder.
make_root() {
    step "Debian $SUITE"
    root=$work/root
    mmdebstrap --mode=root --variant=apt --include="$1" --skip=cleanup/apt/lists \
        --dpkgopt=force-unsafe-io $SUITE "$root" ${MIRROR:+"$MIRROR"} </dev/null >"$work/log" 2>&1 ||
        fail 3 "mmdebstrap failed: $(tail -n 5 "$work/log")"
    if [ "${PREPARE:-}" ]; then "$PREPARE" "$root"; fi
}

# in_root CMD...: its mounts and processes end with it, and it cannot change this machine's sysctls.
in_root() {
    # shellcheck disable=SC2016
    unshare --mount --uts --pid --fork --kill-child chroot "$root" \
        env -i PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 SYSTEMD_OFFLINE=1 DEBIAN_FRONTEND=noninteractive \
        sh -ec 'mount -t proc -o ro proc /proc; exec "$@"' sh "$@"
}
