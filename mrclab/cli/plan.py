"""`plan`: size a real fabric without building it."""

import os
import re
import shlex
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

import typer

from mrclab import files
from mrclab.cli.options import Json
from mrclab.cli.output import print_json, print_table
from mrclab.errors import BadInput
from mrclab.model import addresses
from mrclab.sizing.arithmetic import DecodedPath, FabricSize, format_ratio, parse_ratio
from mrclab.units import format_rate, parse_rate

CONVENTIONAL_TIERS = 3  # the deepest single-plane fabric that is commonly built


def _count(value: int) -> str:
    return f"{value:,}"


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}" if value >= 0.001 else f"{value:.3%}"


# By JSON key, which is also the name in `FabricSize`: the row's title and its format.
_ROWS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "hosts": ("hosts (NICs)", _count),  #: how many NICs it joins
    "port_bps": ("link rate", format_rate),  #: the rate of a link
    "ports": ("ports a switch", _count),  #: the ports of a switch, `k`
    "tiers": ("tiers", _count),  #: the fewest tiers that hold the hosts
    #: a leaf's hosts `d` over its uplinks `u`, which whole ports may put below what was asked for. None with one tier
    "leaf_ratio": ("oversubscription at a leaf", lambda ratio: "-" if ratio is None else format_ratio(ratio)),
    #: one tier holds `k` hosts, and `t` tiers hold `k × d × (k/2)^(t-2)`
    "max_hosts": ("most hosts on these tiers", _count),
    #: the switches of one plane, leaves first
    "switches_by_tier": ("switches a plane, leaves first", lambda counts: " + ".join(map(_count, counts))),
    "switches": ("switches", _count),  #: the switches of all planes
    "links": ("links", _count),  #: the links at the link rate, hosts' links included
    #: transceivers of the NIC's rate, each serving one link end for each plane. Every link counts as optical
    "optics": ("optics, at the NIC's rate", _count),
    "hops": ("switches on the longest path", _count),  #: the switches on the longest path
    #: between the farthest two hosts: one through each top switch. Parallel links count once
    "paths_per_pair": ("paths a pair", _count),
    #: in the fullest switch: one static uSID route for each neighbour
    "routes_per_switch": ("static routes a switch", _count),
    #: what one failed uplink takes from its leaf's uplinks. None with one tier
    "link_failure_share": ("a failed uplink costs its leaf", _share),
    "port_failure_share": ("a failed port costs its NIC", _share),  #: what one failed port takes from its NIC
}


def plan(
    gpus: Annotated[str, typer.Option(metavar="N", help="How many GPUs.", show_default=False)],
    nics_per_gpu: Annotated[int, typer.Option(metavar="N", min=1, help="Each NIC is a host of the fabric.")] = 1,
    nic: Annotated[str, typer.Option(metavar="RATE", help="A NIC's rate, over all planes.")] = "800gbit",
    planes: Annotated[int, typer.Option(metavar="N", help="How many ports each NIC is split into.")] = 8,
    switch: Annotated[str, typer.Option(metavar="RATE", help="A switch's capacity.")] = "51.2tbit",
    oversubscription: Annotated[str, typer.Option(metavar="N:M", help="A leaf's hosts to its uplinks.")] = "1:1",
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a scaled-down topology of this fabric, for 'up'.")
    ] = None,
    full_size: Annotated[
        bool,
        typer.Option("--full-size", help="Let --out write the whole fabric, and its single-plane rival beside it."),
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Let --out replace a file.")] = False,
    path: Annotated[
        tuple[str, str] | None, typer.Option(metavar="SRC DST", help="Print this path's address, as in h0 h70000.")
    ] = None,
    plane: Annotated[int | None, typer.Option(metavar="P", help="The path's plane.  [default: 0]")] = None,
    spine: Annotated[int | None, typer.Option(metavar="S", help="The path's first spine.")] = None,
    core: Annotated[int | None, typer.Option(metavar="C", help="The path's core, with three tiers.")] = None,
    address: Annotated[str | None, typer.Option(metavar="IPV6", help="Say which path this address names.")] = None,
    as_json: Json = False,
) -> None:
    """Size a real fabric, beside the single-plane design. Builds nothing, and needs no root."""
    gpu_count = _whole_number(gpus, "", "a number of GPUs; write it out, like 131072")
    design = FabricSize(
        hosts=gpu_count * nics_per_gpu,
        planes=planes,
        nic_bps=_rate(nic),
        switch_bps=_rate(switch),
        oversubscription=parse_ratio(oversubscription),
    )
    rivals = {
        "single_plane": _single_plane(design, None),
        "single_plane_three_tiers": _single_plane(design, CONVENTIONAL_TIERS),
    }
    if address is not None and (path, plane, spine, core) != (None,) * 4:
        raise BadInput("--address names a whole path, so it goes without --path, --plane, --spine and --core")
    route: dict[str, Any] | None
    try:
        if address is not None:
            route = _route(design, design.path_of(address))
        else:
            ends = [_whole_number(end, "h", "a host; write it like h7") for end in path or ()] or [0, design.hosts - 1]
            route = _route(design, design.path(ends[0], ends[1], plane or 0, spine, core))
    except BadInput as error:
        if (path, plane, spine, core, address) != (None,) * 5:
            raise
        route, no_route = None, f"No example path: {error}."
    if full_size and out is None:
        raise BadInput("--full-size says what --out writes; give --out FILE too")
    written = None if out is None or full_size else _write_miniature(design, out, force)
    wholes = _write_full_size(design, rivals["single_plane"], out, force) if out and full_size else None
    if as_json:
        #: `gpus`, `nic_bps`, `switch_bps`: what was asked for: the GPUs, and the whole rate of a NIC and of a switch
        #: `single_plane`: the design for the same hosts on one plane. Its `switches_ratio` and `optics_ratio` are the
        #:   planned design's count for each host, divided by its own. None if the switch has too few ports
        #: `single_plane_three_tiers`: the same, with `switches_ratio` and `optics_ratio`, for a full plane of three
        #:   tiers
        #: `path`: one path through the fabric. None if there is no example
        #: `scaled_down`: with `--out`: the `file`, its `topology` and `notes`. Otherwise None
        #: `full_size`: with `--full-size`: the `file`, `topology` and `notes` of each fabric written. Otherwise None
        inputs = {"gpus": gpu_count, "nic_bps": design.nic_bps, "switch_bps": design.switch_bps}
        others = {key: rival and _figures(rival) | _ratios(design, rival) for key, rival in rivals.items()}
        print_json(inputs | _figures(design) | others | {"path": route, "scaled_down": written, "full_size": wholes})
        return
    _print_designs(design, *rivals.values())
    print("\n" + (no_route if route is None else _describe(route)))
    if written is not None:
        print("", *written["notes"], f"Wrote {out}. To build it: mrclab up {shlex.quote(str(out))}", sep="\n")
    for whole in wholes or ():
        print("", *whole["notes"], f"Wrote {whole['file']}. Drills on it need --engine flow if it is large.", sep="\n")


def _write_full_size(design: FabricSize, rival: FabricSize | None, out: Path, force: bool) -> list[dict[str, Any]]:
    from mrclab.sizing.miniature import full_size_of

    _check_free(out, force)
    fabrics = {out: full_size_of(design)}
    if rival is not None and design.planes > 1:
        _check_free(other := out.with_stem(f"{out.stem}-single-plane"), force)
        fabrics[other] = full_size_of(rival)
    for path, fabric in fabrics.items():
        files.write_text(path, fabric.as_yaml())
    return [{"file": str(path), "topology": each.settings, "notes": each.notes} for path, each in fabrics.items()]


def _check_free(out: Path, force: bool) -> None:
    if out == Path("-"):
        raise BadInput("standard output is for the table; give --out a file")
    if os.path.isfile(out) and not force:
        raise BadInput(f"{out} exists; choose another name, or add --force to replace it")


def _write_miniature(design: FabricSize, out: Path, force: bool) -> dict[str, Any]:
    from mrclab.sizing.miniature import miniature_of

    miniature = miniature_of(design)
    _check_free(out, force)
    files.write_text(out, miniature.as_yaml())
    return {"file": str(out), "topology": miniature.settings, "notes": miniature.notes}


def _rate(text: str) -> float:
    """Data sheets write 400G and 51.2T, and always mean bits."""
    return parse_rate(f"{text.strip()}bit" if text.strip().endswith(("G", "T")) else text)


def _whole_number(text: str, prefix: str, what: str) -> int:
    match = re.fullmatch(rf"(?:{prefix})?([0-9]{{1,18}}|[0-9]{{1,3}}(?:[,_ ][0-9]{{3}}){{1,5}})", text.strip().lower())
    if match is None:
        raise BadInput(f"'{text}' is not {what}")
    return int(re.sub("[,_ ]", "", match[1]))


def _single_plane(design: FabricSize, full_tiers: int | None) -> FabricSize | None:
    try:
        return design.single_plane(full_tiers)
    except BadInput:  # at the NIC's whole rate, the switch has too few ports
        return None


def _figures(design: FabricSize) -> dict[str, Any]:
    ratio = design.leaf_ratio and float(design.leaf_ratio)
    #: `planes`: how many planes it has
    return {"planes": design.planes} | {key: getattr(design, key) for key in _ROWS} | {"leaf_ratio": ratio}


def _ratio(design: FabricSize, rival: FabricSize, part: str) -> Fraction:
    return Fraction(getattr(design, part), design.hosts) / Fraction(getattr(rival, part), rival.hosts)


def _ratios(design: FabricSize, rival: FabricSize) -> dict[str, float]:
    return {f"{part}_ratio": float(_ratio(design, rival, part)) for part in ("switches", "optics")}


def _print_designs(design: FabricSize, same_hosts: FabricSize | None, three_tiers: FabricSize | None) -> None:
    title = f"{design.planes} plane{'s' * (design.planes > 1)}"
    rivals = {}
    if same_hosts and design.planes > 1:
        if three_tiers and same_hosts.tiers > CONVENTIONAL_TIERS:
            rivals[f"1 plane, {CONVENTIONAL_TIERS} tiers full"] = three_tiers
        rivals["1 plane, same hosts"] = same_hosts
    columns = {title: design} | rivals
    rows = [[row, *(show(getattr(one, key)) for one in columns.values())] for key, (row, show) in _ROWS.items()]
    print_table(["", *columns], rows, "<" + ">" * len(columns))
    if rivals:
        print()
    for name, rival in rivals.items():
        ratios = (_ratio(design, rival, part) for part in ("switches", "optics"))
        switches, optics = (f"{r}" if r < 1 and r.denominator < 10 else f"{float(r):.0%}" for r in ratios)
        print(f"For each host, {title} need {switches} of the switches and {optics} of the optics of '{name}'.")
    if same_hosts is None:
        print("\nNo single-plane design: at the NIC's whole rate this switch has too few ports.")


def _route(design: FabricSize, path: DecodedPath) -> dict[str, Any]:
    address = design.address(path)
    hops = [
        {"usid": f"{usid:04x}", "name": str(addresses.explain_usid(usid))} for usid in addresses.usids_in(address) or ()
    ]
    first = path.source_leaf * design.hosts_per_leaf
    sources = [f"h{first}", f"h{min(first + design.hosts_per_leaf, design.hosts) - 1}"]
    ends = {"sources": sources, "destination": f"h{path.destination}"}
    #: `address`: the IPv6 address that names the path
    #: `sources`: the first and the last host that would use it
    #: `destination`: the host that it leads to
    #: `plane`, `spine`, `core`: the numbers of those that it crosses. None for a tier that it does not reach
    #: `usids`: each `usid` of the address, in hex, with its `name`
    return {"address": address, **ends, "plane": path.plane, "spine": path.spine, "core": path.core, "usids": hops}


def _describe(route: dict[str, Any]) -> str:
    first, last = route["sources"]
    senders = first if first == last else f"{first}..{last} (one leaf)"
    lines = [f"From {senders} to {route['destination']}: {route['address']}"]
    return "\n".join(lines + [f"  {hop['usid']}  {hop['name']}" for hop in route["usids"]])
