"""Makes a topology of a fabric that `plan` has sized: whole, or shrunk so that a small machine can run its packets."""

import textwrap
from dataclasses import dataclass
from fractions import Fraction

from mrclab.errors import BadInput
from mrclab.model import addresses
from mrclab.model.topology import Topology
from mrclab.model.topology_file import load_topology
from mrclab.sizing.arithmetic import FabricSize, format_ratio
from mrclab.units import counted, format_rate

_MOST_HOSTS_PER_LEAF = 6
_MOST_UPLINKS = 4
_USUAL = Topology()  # no miniature is in faster motion than the default fabric, or has more traffic
_KEYS = ("version", "planes", "tiers", "pods", "zones", "leaves", "spines", "cores", "supers", "hosts_per_leaf")
_RATE_KEYS = ("parallel_links", "link_rate", "uplink_rate", "real_link_rate")


@dataclass(frozen=True)
class WrittenFabric:
    """A topology, with a sentence on what it keeps of the real fabric and others on what differs."""

    topology: Topology
    notes: list[str]

    @property
    def settings(self) -> dict[str, object]:
        everything = self.topology.settings()
        if self.topology.is_real_scale:
            everything["link_rate"] = everything.pop("real_link_rate")
        return {key: everything[key] for key in (*_KEYS, *_RATE_KEYS) if key in everything}

    def as_yaml(self) -> str:
        lines = [
            f"# A {'full-size' if self.topology.is_real_scale else 'scaled-down'} fabric, written by 'mrclab plan'."
        ]
        lines += [f"# {line}" for note in self.notes for line in textwrap.wrap(note, 110)]
        return "\n".join([*lines, *(f"{key}: {value}" for key, value in self.settings.items()), ""])


def miniature_of(design: FabricSize) -> WrittenFabric:
    if design.tiers > 3 or design.planes > addresses.MAX_PLANES:
        has = f"{counted(design.planes, 'plane')} of {counted(design.tiers, 'tier')}"
        raise BadInput(f"a lab has {addresses.MAX_PLANES} planes of 3 tiers at most, and this fabric has {has}")
    ratio = design.leaf_ratio or Fraction(1)
    hosts_per_leaf, uplinks = _leaf_ports(design)
    leaves = 4 if design.tiers == 3 else min(design.switches_by_tier[0], 4 if hosts_per_leaf <= 2 else 2)
    traffic = leaves * hosts_per_leaf * design.nic_bps / (_USUAL.host_count * _USUAL.planes * _USUAL.real_link_rate_bps)
    link_rate_bps = float(f"{design.port_bps / (_USUAL.slow_motion or 1) / max(1, traffic):.3g}")
    uplink_share = Fraction(hosts_per_leaf, uplinks) / ratio if design.tiers > 1 else 1
    try:
        topology = Topology(
            planes=design.planes,
            tiers=max(2, design.tiers),
            pods=2 if design.tiers == 3 else None,
            leaves=leaves,
            spines=uplinks * (2 if design.tiers == 3 else 1),
            hosts_per_leaf=hosts_per_leaf,
            link_rate_bps=link_rate_bps,
            uplink_rate_bps=None if uplink_share == 1 else link_rate_bps * uplink_share,
            real_link_rate_bps=design.port_bps,
        )
    except BadInput as error:
        raise BadInput(f"no lab can stand for links of {format_rate(design.port_bps)}: {error}") from None
    return WrittenFabric(topology, _notes(design, topology))


def full_size_of(design: FabricSize) -> WrittenFabric:
    """A topology's pods and zones are all alike, so the last ones are filled up."""
    if design.tiers > 4 or design.planes > addresses.MAX_PLANES:
        has = f"{counted(design.planes, 'plane')} of {counted(design.tiers, 'tier')}"
        raise BadInput(f"a topology has {addresses.MAX_PLANES} planes of 4 tiers at most, and this fabric has {has}")
    keys: dict[str, object] = {"planes": design.planes, "link_rate": f"{design.port_bps:.0f}bit"}
    if design.tiers == 1:
        keys |= {"leaves": 1, "spines": 1, "hosts_per_leaf": design.hosts}
    else:
        *lower, top = design.filled().switches_by_tier
        parallel = [*[1] * (design.tiers - 2), design.top_parallel_links]
        keys |= dict(zip(("leaves", "spines", "cores", "supers"), (*lower, top), strict=False))
        keys |= {"tiers": design.tiers, "hosts_per_leaf": design.hosts_per_leaf}
        keys |= {"parallel_links": parallel if len({*parallel}) > 1 else parallel[0]}
        keys |= {"pods": lower[0] // design.fan} if design.tiers > 2 else {}
        keys |= {"zones": lower[0] // design.fan**2} if design.tiers > 3 else {}
    try:
        topology = load_topology(keys)
    except BadInput as error:
        raise BadInput(f"this fabric cannot be a topology: {str(error).removeprefix('topology: ')}") from None
    if not topology.is_real_scale:
        raise BadInput(f"links of {format_rate(design.port_bps)} would be taken for slow motion; leave --full-size out")
    notes = [f"{topology.host_count:,} hosts on {topology.summary}, at {format_rate(design.port_bps)} a link."]
    filled = f"That is more than the {design.hosts:,} that were asked for, since all leaves and pods are alike."
    return WrittenFabric(topology, notes + [filled] * (topology.host_count > design.hosts))


def _leaf_ports(design: FabricSize) -> tuple[int, int]:
    """A small leaf's hosts and uplinks: in the real leaf's ratio, if any few are. Two uplinks leave a choice."""
    if (ratio := design.leaf_ratio) is None:
        return min(design.hosts, _MOST_HOSTS_PER_LEAF), 1
    fewest = min(2, design.uplinks)
    for uplinks in range(fewest, _MOST_UPLINKS + 1):
        if (hosts := uplinks * ratio).denominator == 1 and hosts <= _MOST_HOSTS_PER_LEAF:
            return int(hosts), uplinks
    return min(int(fewest * ratio), _MOST_HOSTS_PER_LEAF), fewest


def _notes(design: FabricSize, small: Topology) -> list[str]:
    kept = [counted(design.planes, "plane"), counted(design.tiers, "tier")]
    kept += [f"{format_ratio(design.leaf_ratio)} at the leaves"] if design.leaf_ratio else []
    real_switches = " + ".join(f"{count:,}" for count in design.switches_by_tier)
    switches = " + ".join(map(str, (small.leaves, small.spines, small.core_count)[: design.tiers]))
    verb = "Shrunk" if small.host_count < design.hosts else "Resized"
    notes = [
        f"Kept: {', '.join(kept)}, and links that stand for {format_rate(design.port_bps)}.",
        f"{verb}: hosts from {design.hosts:,} to {small.host_count}, and a plane's switches from {real_switches} to "
        f"{switches}. Links run at {format_rate(small.link_rate_bps)}, in slow motion.",
    ]
    if design.tiers == 1:
        return [*notes, "A lab's plane always has a spine. With one leaf, no write crosses it."]
    if small.uplink_rate_bps:
        notes.append(f"So few ports cannot give that ratio, so uplinks run at {format_rate(small.uplink_rate_bps)}.")
    if (uplinks := small.spines // small.pod_count) < design.uplinks:
        notes.append(f"A failed uplink costs its leaf 1/{uplinks} of its uplinks here, not 1/{design.uplinks}.")
    return notes
