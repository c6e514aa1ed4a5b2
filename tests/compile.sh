# shellcheck shell=sh
# The transport may have been edited since the set-up, or the compiler may only just have come.
if ! python -c 'import sys; from nic_agent import compiled; sys.exit(compiled.OBSTACLE)'; then
    python mypyc_build.py "$(python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')/mrclab_compiled"
fi
