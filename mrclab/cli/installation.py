"""Why an installed library could not be loaded. This imports none of them."""

import os
import sys
from importlib.util import find_spec

from mrclab.cli import output
from mrclab.errors import Unsupported


def refuse_noexec() -> None:
    """Linux loads no compiled module from a noexec mount. The lab's libraries lie where zlib_ng does."""
    if sys.platform == "linux" and (spec := find_spec("zlib_ng")) and spec.origin:
        folder = os.path.dirname(os.path.dirname(os.path.realpath(spec.origin)))
        if os.statvfs(folder).f_flag & os.ST_NOEXEC:
            output.note(
                f"mrclab: cannot use {folder}: its file system is mounted noexec; "
                "install mrclab in a venv on another file system, or mount this one with exec"
            )
            sys.exit(Unsupported.exit_status)
