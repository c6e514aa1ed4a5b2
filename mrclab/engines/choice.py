"""Chooses an engine by name. Each is imported only when it is asked for, so the virtual one needs nothing of Linux."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from mrclab.errors import BadInput, Unsupported, suggest

if TYPE_CHECKING:
    from mrclab.engines.engine import Engine
    from mrclab.model.faults import Fault
    from mrclab.model.topology import Topology

_OFFER = "demo, drill, compare and ui also run anywhere, without root, with --engine virtual"


class Traits(NamedTuple):
    """What an engine can do. The rest of the lab asks this, and not its name."""

    moves_packets: bool  # so it has a lab, and needs slow motion
    is_repeatable: bool  # a seed gives the same result on any machine, however busy, so runs can go side by side
    has_linux: bool  # for TCP and programs
    drains: bool  # it can take a switch out of the others' hashed routes


ENGINES = {
    "kernel": Traits(moves_packets=True, is_repeatable=False, has_linux=True, drains=False),
    "virtual": Traits(moves_packets=True, is_repeatable=True, has_linux=False, drains=True),
    "flow": Traits(moves_packets=False, is_repeatable=True, has_linux=False, drains=True),
}


def traits_of(kind: str) -> Traits:
    if kind not in ENGINES:
        raise BadInput(f"unknown engine '{kind}'; {suggest(kind, ENGINES)}")
    return ENGINES[kind]


def check_engine(
    kind: str,
    topology: "Topology",
    dataplane: str = "auto",
    faults: Iterable["Fault"] = (),
    needs_linux: str | None = None,
    lasting: bool = False,
    denials: Iterable[str] = (),
) -> None:
    """Raise if this engine cannot build the fabric here, with those faults and denials, or serve `needs_linux`.

    A `lasting` lab outlives this process, so the error does not offer virtual time in its place.
    """
    from mrclab.model.packet_limits import check_packet_limits

    if not traits_of(kind).moves_packets:
        raise BadInput(f"the {kind} engine has no lab; it is for drill, compare, sweep and reproduce")
    check_packet_limits(topology)
    if kind == "virtual":
        from mrclab.engines.virtual import engine as virtual

        virtual.check_possible(topology, dataplane, needs_linux)
        return
    _refuse_what_only_virtual_has(topology, denials)
    with _offering_virtual(needs_linux is None and not lasting):
        require_linux()
        from mrclab.engines.kernel import build

        build.check_possible(topology, faults)


def build_engine(kind: str, name: str, topology: "Topology", dataplane: str, private: bool, seed: int) -> "Engine":
    check_engine(kind, topology, dataplane, lasting=not private)
    if kind == "virtual":
        from mrclab.engines.virtual.engine import VirtualEngine

        return VirtualEngine(name, topology, seed)
    from mrclab.engines.kernel.build import build

    with _offering_virtual(dataplane == "auto" and private):
        build(name, topology, dataplane, private)
    return open_engine(name)


def open_engine(name: str) -> "Engine":
    """Only a lab in the kernel outlives the process that built it, so only such a lab can be opened."""
    require_linux()
    from mrclab.engines.kernel.engine import KernelEngine

    return KernelEngine(name)


def _refuse_what_only_virtual_has(topology: "Topology", denials: Iterable[str]) -> None:
    from mrclab.model.denials import is_drain
    from mrclab.model.layout import layout_of

    is_slowed_bgp = topology.routing == "bgp" and topology.timers == "deployed" and (topology.slow_motion or 1) != 1
    drain = next((name for name in denials if is_drain(layout_of(topology), name)), None)
    for applies, what in (
        (topology.routing == "adaptive", "routing: adaptive"),
        (topology.routing == "bgp" and not topology.is_leaf_spine, "BGP on three tiers or several sites"),
        (is_slowed_bgp, "BGP with timers: deployed, since FRR cannot run in slow motion,"),
        (drain, f"draining {drain} under routing: {topology.routing}"),
    ):
        if applies:
            raise Unsupported(f"{what} needs the virtual engine; give --engine virtual to drill, compare, demo or ui")


def require_linux() -> None:
    if sys.platform != "linux":
        raise Unsupported(f"a lab in the kernel needs Linux (docs/machines.md has ways to get one); {_OFFER}")


@contextmanager
def _offering_virtual(would_serve: bool) -> Iterator[None]:
    try:
        yield
    except Unsupported as error:
        if not would_serve or _OFFER in str(error):
            raise
        cause, separator, fix = str(error).partition("; ")  # the fix stays last, since it may be a command to copy
        raise Unsupported(f"{cause} ({_OFFER}){separator}{fix}") from None
