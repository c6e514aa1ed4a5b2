"""Whether the installed PyTorch suits the `mrc` backend, found without the seconds that importing it takes."""

from importlib import metadata
from importlib.util import find_spec

RELEASE = "2.13"  # the names of a process group's methods change between releases
_INSTALL = "run MRCLAB_EXTRAS=torch ./lab.py --version, or pip install '.[torch]'"


def torch_obstacle() -> str | None:
    """The end of a sentence about what needs it, or None if all is well."""
    installed = next(iter(metadata.distributions(name="torch")), None)
    if installed is None or find_spec("torch") is None:
        return f"needs PyTorch, the extra 'torch'; {_INSTALL}"
    if not installed.version.startswith(f"{RELEASE}."):
        return f"needs PyTorch {RELEASE}, and this is {installed.version}; {_INSTALL}"
    return None
