"""What a lesson imports, besides `mrclab` itself. docs/teaching.md is the guide."""

from mrclab.teaching.confinement import student_function, student_program
from mrclab.teaching.drained import check_drained
from mrclab.teaching.exercise import Exercise, NotYet, Pick, Problems
from mrclab.teaching.tools import Packet, attach_tenant, hide_faults, record, recorded, restart_frr, shell, watching
from mrclab.teaching.trace import Trace, ping, trace

__all__ = [
    "Exercise",
    "NotYet",
    "Packet",
    "Pick",
    "Problems",
    "Trace",
    "attach_tenant",
    "check_drained",
    "hide_faults",
    "ping",
    "record",
    "recorded",
    "restart_frr",
    "shell",
    "student_function",
    "student_program",
    "trace",
    "watching",
]
