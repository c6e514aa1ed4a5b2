#!/bin/sh
# Runs lab.py's set-up, the demo, a sweep and a flow drill on Windows' own Python, under Wine:
# `sudo sh provision/check-wine.sh`. Wine comes from Debian 13, in a folder of its own, because older ones cannot load
# the locked libraries. Python comes from conda-forge. MIRROR and PREPARE are as for build-box.sh.
set -eu
umask 022
# shellcheck source=provision/box/common.sh
. "$(dirname -- "$0")/box/common.sh"

# windows ARGUMENTS...: runs lab.py, whose processes end with it. Wine's own C library lacks functions that numpy
# calls, so Microsoft's, which comes with Python, takes its place.
windows() {
    step "py lab.py $*"
    in_root sh -ec 'cd "/my checkout"; export WINEDEBUG=-all XDG_RUNTIME_DIR=/tmp
        [ -d ~/.wine ] || { wineboot --init; cp /python/ucrtbase.dll ~/.wine/drive_c/windows/system32; wineserver -w; }
        export WINEPATH="Z:\\python;Z:\\python\\Library\\bin" WINEDLLOVERRIDES="ucrtbase=n;winedbg.exe="
        wine /python/python.exe lab.py "$@"' sh "$@" </dev/null
}

[ $# = 0 ] || fail 2 "this takes no arguments"
require mmdebstrap:mmdebstrap python3:python3
command -v micromamba >/dev/null || fail 3 "this needs micromamba, which fetches Windows' Python"
make_work_folder 4
make_root ca-certificates,mount,wine,wine64
python3 "$CHECKOUT/provision/product.py" copy "$root/my checkout"
micromamba create --quiet --yes --prefix "$root/python" --channel conda-forge --platform win-64 python=3.12

windows --version
windows demo --engine virtual
windows sweep spine-silent --vary evs=8,16 --out swept
windows drill month --engine flow --out month
for page in swept/sweep.html month/month.html; do
    grep -q '<svg' "$root/my checkout/$page" || fail 1 "$page has no plot"
done
step "All checks passed"
