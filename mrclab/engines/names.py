"""Which lab a command means, and how a program in a node is told of it."""

import os
import re
import sys

from mrclab.errors import BadInput

DEFAULT_NAME = "mrc"
LAB_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,31}")


def lab_name(name: str | None) -> str:
    name = (os.environ.get("MRCLAB_NAME") or DEFAULT_NAME) if name is None else name
    if not LAB_NAME.fullmatch(name):
        raise BadInput(f"'{name}' cannot name a lab; use up to 32 letters, digits, - and _, starting with no - or _")
    return name


def node_environment(lab: str, node: str) -> dict[str, str]:
    """This process's variables, as a program in a node should have them."""
    environment = {**os.environ, "MRCLAB_NAME": lab, "MRCLAB_HOST": node}
    if sys.prefix != sys.base_prefix:  # so that `python` there has scapy and mrclab, as under lab.py
        environment["PATH"] = os.pathsep.join(dict.fromkeys([os.path.dirname(sys.executable), *os.get_exec_path()]))
    return environment
