"""`status`: a lab's agents, faults and port counters."""

from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mrclab.cli import lifecycle, output
from mrclab.cli.options import Json, Name
from mrclab.errors import EXIT_FAILED
from mrclab.units import counted, format_size, format_time

if TYPE_CHECKING:
    from mrclab.lab import Lab

_TROUBLE = ("trims", "marks", "queue_drops", "missing")
_INJECTED = ("link_drops", "transit_drops", "corrupted")  # the fault injector's own account
_SHOWN_PORTS = 12


def status(
    target: Annotated[
        str | None, typer.Argument(metavar="[TARGET]", help="Show all ports of this link, switch, host or plane.")
    ] = None,
    all_ports: Annotated[bool, typer.Option("--ports", help="Show every port.")] = False,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Show a lab's agents, faults and port counters."""
    from mrclab.diagnosis.counters import Balance
    from mrclab.lab import Lab

    lab = Lab(name)
    links = lab.layout.links if target is None else lab.layout.target(target).links
    counters = lab.instruments.port_counters()
    missing = Balance(lab.layout, counters).missing()
    #: `ports.port`: the port's name, like `p0-leaf0:spine1`
    #: `ports.missing`: the packets that this port sent, which have left its queue and which its peer did not receive
    ports = [
        {"port": port.name, **counters[port.id]._asdict(), "missing": missing.sent_by.get(port, 0)}
        for link in links
        for port in link.ports
    ]
    nodes = {port.node.name for link in links for port in link.ports}
    inside = {switch: count for switch, count in missing.inside.items() if switch in nodes}
    agents, (orphaned_faults, orphaned_denials) = lab.instruments.agents(), lab.orphans()
    if as_json:
        output.print_json(
            lifecycle.facts(lab)
            | {
                #: for each NIC, its `host`, whether it is `running`, its `pid` and its `state`
                "agents": [
                    {"host": host, "running": not agent.trouble, "pid": agent.pid, "state": agent.state}
                    for host, agent in agents.items()
                ],
                #: the faults in force. Each is `orphaned` if the process that was to end it has been killed
                "faults": [fault.as_json() | {"orphaned": fault in orphaned_faults} for fault in lab.faults()],
                "orphaned_denials": orphaned_denials,  #: the denials that such a process has left behind
                "denied": lab.denied(),  #: the parts that are denied
                "ports": ports,  #: the ports of the target, or all
                #: by switch, the packets that it received to forward, less those that it sent and those that full
                #: queues dropped
                "missing_in_switches": inside,
            }
        )
    else:
        _print_summary(lab, ports, inside)
        signs = (*_TROUBLE, *_INJECTED, "pauses_sent", "pauses_received")
        troubled = sorted(
            (p for p in ports if any(p[key] for key in signs)), key=lambda p: -sum(p[key] for key in signs)
        )
        _print_ports(ports if all_ports or target else troubled[:_SHOWN_PORTS], lab.topology.pfc)
        if not (all_ports or target) and len(troubled) > _SHOWN_PORTS:
            print(f"… and {len(troubled) - _SHOWN_PORTS} more with marks, trims, pauses or drops; --ports shows all")
    lifecycle.warn_of_orphans(lab)
    raise typer.Exit(EXIT_FAILED if any(agent.trouble for agent in agents.values()) else 0)


def _print_summary(lab: "Lab", ports: list[dict[str, Any]], inside: dict[str, int]) -> None:
    keys = ("tx_packets", "tx_bytes", "queue_bytes", *_TROUBLE, *_INJECTED, "pauses_sent", "watchdog_trips")
    total = {key: sum(port[key] for port in ports) for key in keys}
    states, orphans, next_line = lab.instruments.agents().values(), [*chain(*lab.orphans())], "\n" + " " * 14
    troubles = dict.fromkeys(f"{agent.state.upper()}: {agent.trouble}" for agent in states if agent.trouble)
    agents = output.styled(next_line.join(troubles), "red") if troubles else f"all {len(states)} running"
    agents += f"; external: {', '.join(lab.topology.external)}" * bool(lab.topology.external)
    faults, denied = (
        [f"{it}{' (orphaned)' * (it in orphans)}" for it in each] for each in (lab.faults(), lab.denied())
    )
    print(f"The lab '{lab.name}' is up.\n{lifecycle.description(lab)}\n  NIC agents  {agents}")
    print("  faults      " + next_line.join(faults or ["none"]))
    print("  denied      " + ", ".join(denied or ["nothing"]))
    print(
        f"  ports       {total['tx_packets']:,} packets sent ({format_size(total['tx_bytes'])}), "
        f"{total['marks']:,} marked, {total['trims']:,} trimmed, {format_size(total['queue_bytes'])} queued now\n"
        f"  dropped     {total['queue_drops']:,} by full queues, {total['missing']:,} on links, "
        f"{sum(inside.values()):,} inside switches"
        + (f", most in {max(inside, key=inside.__getitem__)}" if inside else "")
    )
    if lab.topology.pfc:
        trips = counted(total["watchdog_trips"], "time")
        print(f"  PFC         {counted(total['pauses_sent'], 'pause')} sent; the watchdog has tripped {trips}")
    if any(total[key] for key in _INJECTED):
        print(
            f"  injector    dropped {total['link_drops']:,} on links and {total['transit_drops']:,} inside switches, "
            f"and corrupted {total['corrupted']:,}"
        )


def _print_ports(ports: list[dict[str, Any]], with_pauses: bool) -> None:
    if not ports:
        return
    print()
    headings = ["port", "packets", "sent", "queue", "peak", "trims", "marks"]
    headings += ["queue drops", "missing", "by injector", *["held", "pauses sent", "paused"] * with_pauses]
    rows = [
        [
            port["port"],
            f"{port['tx_packets']:,}",
            *(format_size(port[key]) for key in ("tx_bytes", "queue_bytes", "queue_peak_bytes")),
            *(f"{port[key]:,}" for key in _TROUBLE),
            f"{sum(port[key] for key in _INJECTED):,}",
            *[format_size(port["held_bytes"]), f"{port['pauses_sent']:,}", format_time(port["paused_ns"] / 1e9)]
            * with_pauses,
        ]
        for port in ports
    ]
    output.print_table(headings, rows, "<" + ">" * (len(headings) - 1))
