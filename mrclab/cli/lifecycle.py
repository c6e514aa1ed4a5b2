"""`up`, `down` and `doctor`."""

import atexit
import gc
from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mrclab.cli import output
from mrclab.cli.options import Dataplane, Json, Name, Plugins, Settings, Slowdown, TopologyName
from mrclab.cli.progress import Stopwatch
from mrclab.errors import BadInput, Unsupported
from mrclab.units import counted, format_rate, format_time

if TYPE_CHECKING:
    from mrclab.lab import Lab
    from mrclab.model.topology import Topology

_OTHER_LINKS_SHOWN = 4  # kinds of link with a rate or a delay of their own
_DATAPLANES = {
    "seg6": "the kernel's SRv6 shifts the uSIDs",
    "bpf": "a tc program shifts the uSIDs",
    "virtual": "an event queue carries the frames",
}

_OTHERWISE = "'mrclab vm' runs one in a guest, which needs no root."


def up(
    topology: TopologyName = "default",
    settings: Settings = None,
    plugins: Plugins = None,
    dataplane: Dataplane = "auto",
    slowdown: Slowdown = 1,
    replaceable: Annotated[
        bool, typer.Option("--replaceable", help="Let the next 'up' or lesson of this name replace the lab.")
    ] = False,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Build a lab, and return when every link has carried a packet."""
    atexit.register(gc.freeze)  # or Python looks for garbage before it exits
    from mrclab.lab import Lab

    stopwatch = Stopwatch()
    lab = Lab.up(chosen_topology(topology, settings, slowdown), name=name, dataplane=dataplane)
    seconds = stopwatch.seconds
    if lab.topology.idle_bfd:
        output.warn("bfd does nothing here: BFD watches BGP sessions, and this fabric has none; add routing: bgp")
    if replaceable:
        from mrclab.engines.kernel.state import Store

        Store(lab.name).replaceable.touch()
    if as_json:
        output.print_json(facts(lab) | {"seconds": seconds})
    else:
        print(f"The lab '{lab.name}' is up, after {seconds:.1f} s.\n{description(lab)}")


def chosen_topology(source: str, settings: list[str] | None, slowdown: float) -> "Topology":
    """From a command's TOPOLOGY, --set and --slowdown."""
    from mrclab.model.topology_file import load_topology, parse_settings

    topology = load_topology(source, parse_settings(settings or []))
    topology = topology.slowed(topology.needed_slowdown)
    if slowdown == 1:
        return topology
    from mrclab.drills.drill import check_slowdown  # slow to import

    check_slowdown(slowdown)
    if topology.link_rate_bps is None:
        raise BadInput("unlimited links cannot be slowed down; set link_rate")
    try:
        return topology.slowed(slowdown)
    except BadInput as error:
        raise BadInput(f"with a slowdown of {slowdown:g}, {error}") from None


def slowdown_advice(slowdown: int, command: str = "up") -> str:
    return f"Give '{command}' --slowdown {slowdown}, or {slowdown} times the one that it had."


def down(name: Name = None, as_json: Json = False) -> None:
    """Remove a lab and every process in it."""
    from mrclab.engines.choice import require_linux
    from mrclab.engines.names import lab_name

    require_linux()
    from mrclab.engines.kernel import folder, teardown

    name = lab_name(name)
    folder.require_root()
    removed, orphans = teardown.remove(name), teardown.remove_orphans()
    for orphan in orphans:
        output.note(f"Removed '{orphan}', the private lab of a command that was killed.")
    if as_json:
        output.print_json({"name": name, "removed": removed})
    elif removed:
        print(f"The lab '{name}' is down.")
    else:
        others = f" These are, and --name chooses one: {', '.join(names)}" if (names := folder.lab_names()) else ""
        print(f"No lab named '{name}' was up.{others}")


def doctor(as_json: Json = False) -> None:
    """Try each kernel feature that a lab needs, and name the fix for what is missing."""
    from mrclab.engines.choice import require_linux

    require_linux()
    from mrclab.engines.kernel.doctor import examine

    findings = list(examine())
    ready = all(finding.ok or not finding.required for finding in findings)
    if as_json:
        output.print_json({"ok": ready, "checks": [asdict(finding) for finding in findings]})
    else:
        for finding in findings:
            word, colour = (
                ("ok", "green") if finding.ok else ("MISSING", "red") if finding.required else ("no", "yellow")
            )
            print(f"{output.styled(f'{word:7}', colour)}  {finding.name:18}  for {finding.needed_for}")
            if not finding.ok:
                print(f"{'':9}{finding.cause}\n{'':9}fix: {finding.fix}")
        print("\nThis machine can run a lab." if ready else f"\nThis machine cannot run a lab yet. {_OTHERWISE}")
    raise typer.Exit(0 if ready else Unsupported.exit_status)


def warn_of_orphans(lab: "Lab") -> None:
    """For commands whose results such leftovers would silently change."""
    faults, denials = lab.orphans()
    for fault in faults:
        output.warn(f"'{fault}' is orphaned: its command was killed; run 'mrclab heal {fault.target}'")
    for name in denials:
        output.warn(f"the denial of {name} is orphaned: its command was killed; run 'mrclab allow {name}'")


def facts(lab: "Lab") -> dict[str, Any]:
    topology = lab.topology
    return {
        "name": lab.name,  #: the lab's name
        "engine": lab.engine,  #: its engine
        "dataplane": lab.dataplane,  #: its data plane
        "topology": topology.settings(),  #: the fabric, with the keys of a topology file
        "hosts": lab.hosts,  #: the hosts' names
        "namespaces": len(lab.layout.nodes),  #: how many nodes it has
        "links": len(lab.layout.links),  #: how many links it has
        #: the rate of all of a host's links together. None with unlimited links
        "line_rate_bps": topology.line_rate_bps,
        "rtt_s": topology.round_trip_s,  #: the fabric's unloaded round trip
        "slow_motion": topology.slow_motion,  #: how many times slower than real scale it runs
    }


def description(lab: "Lab") -> str:
    topology = lab.topology
    speed, nodes = "unlimited, with no added latency", "namespaces" if lab.real_time else "nodes"
    hosts = ", ".join(lab.hosts) if topology.is_drawn else f"h0 to {lab.hosts[-1]}"
    if topology.slow_motion is not None:
        speed = (
            f"{format_rate(topology.link_rate_bps)} a link, {format_rate(topology.line_rate_bps)} a NIC, round trip "
            f"{format_time(topology.round_trip_s)}\n{'':14}{topology.slow_motion:,.0f} times slower than "
            f"{format_rate(topology.real_link_rate_bps)} links"
        )
        kinds = Counter((link.rate_bps, link.delay_s) for link in lab.layout.links)
        del kinds[topology.link_rate_bps, topology.link_delay_s]
        for (rate_bps, delay_s), number in kinds.most_common(_OTHER_LINKS_SHOWN):
            speed += (
                f"\n{'':14}{counted(number, 'link')} of {format_rate(rate_bps)} and {format_time(delay_s)} each way"
            )
    return (
        f"  fabric      {topology.summary}, hosts {hosts}\n"
        f"{'':14}{len(lab.layout.nodes)} {nodes}, {len(lab.layout.links)} links\n"
        f"  speed       {speed}\n"
        f"  data plane  {lab.dataplane} ({_DATAPLANES[lab.dataplane]}), routing {topology.routing}"
    )
