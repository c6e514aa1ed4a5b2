"""Carries one drill over to several designs, each with the same seeds, and says what is not alike between them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from mrclab.drills.counterparts import counterpart, in_all_planes, unequal_faults
from mrclab.drills.drill import MAX_SEED, Drill
from mrclab.drills.plan import PlannedEvent, PlannedFault
from mrclab.errors import BadInput
from mrclab.model.designs import ROCE_CAVEAT, Design, lossless_queue_bdps, parse_design
from mrclab.model.faults import CARRIER_KINDS, make_fault
from mrclab.model.layout import layout_of
from mrclab.model.timers import BGP_TIMERS
from mrclab.results.units import show_share
from mrclab.units import counted, format_time

DEFAULT_DESIGNS = ("mrc", "roce", "roce-16qp")
FAULT_RULES = ("same-share", "same-place")
MAX_SEEDS = 100


@dataclass(frozen=True)
class Trial:
    """One run of a sweep or a comparison."""

    design: Design
    loss: float  # added to the drill's own faults
    drill: Drill

    @property
    def label(self) -> str:
        only_tcp = {each.transport for each in self.drill.traffic} == {"tcp"}
        return (
            "TCP on the fabric of " * only_tcp
            + self.design.label
            + f" with {self.loss * 100:g}% loss" * bool(self.loss)
        )

    @property
    def stem(self) -> str:
        """For its files. A design's name may hold an algorithm's settings."""
        name = re.sub(r"[^\w+.=-]", "_", self.design.name)
        return f"{name}{f'-loss{self.loss * 100:g}' if self.loss else ''}-seed{self.drill.seed}"

    @property
    def is_as_claimed(self) -> bool:
        """A drill's expectations are claims about MRC over SRv6 with nothing changed, and bind no other run."""
        design = self.design
        is_changed = self.loss or design.all_planes or design.algorithms or design.is_as_published or design.three_tier
        return design.routing == "srv6" and not is_changed


def with_seeds(load: Callable[..., Drill], seeds: int, first: int | None = None) -> list[Drill]:
    """Load one drill for each seed. Each further seed adds 1 to the drill's seed and to `ecmp_seed`."""
    if not 1 <= seeds <= MAX_SEEDS:
        raise BadInput(f"there cannot be {seeds} seeds; give 1 to {MAX_SEEDS}")
    drills = [load(seed=first)]
    for turn in range(1, seeds):
        drill = load(seed=(drills[0].seed + turn) % (MAX_SEED + 1))
        ecmp_seed = (drill.topology.ecmp_seed + turn) % (1 << 32)
        drills.append(replace(drill, topology=replace(drill.topology, ecmp_seed=ecmp_seed)))
    return drills


def check_fault_rule(faults: str) -> None:
    if faults not in FAULT_RULES:
        raise BadInput(f"unknown rule for faults '{faults}'; choose from {', '.join(FAULT_RULES)}")


def plan_designs(
    seeded: list[Drill], designs: Sequence[str] | None, losses: Sequence[float], faults: str, drains: bool
) -> tuple[list[Trial], list[str]]:
    """Carry a drill, loaded once for each seed, over to each design and rate of loss. Also returns notes."""
    if not (written := seeded[0]).traffic:
        raise BadInput(f"{written.name} has no traffic, so there is nothing to compare")
    chosen = list(dict.fromkeys(map(parse_design, designs or written.compare or DEFAULT_DESIGNS)))
    variants = [(design, seeded) for design in chosen]
    merges_planes = written.topology.planes > 1 and any(design.transport == "roce" for design in chosen)
    widened = [in_all_planes(drill) for drill in seeded] if merges_planes and faults == "same-share" else []
    if any(widened):
        drills = [wide or drill for wide, drill in zip(widened, seeded, strict=True)]
        with_planes = (design for design in chosen if design.transport == "mrc" and not design.three_tier)
        variants += [(design.with_faults_in_all_planes(), drills) for design in with_planes]
    trials = []
    for loss in dict.fromkeys(losses):
        for design, drills in variants:
            try:
                trials += [
                    Trial(design, loss, with_loss(counterpart(each, design, faults == "same-share", drains), loss))
                    for each in drills
                ]
            except BadInput as error:
                raise BadInput(f"{written.name} cannot run on {design.label}: {error}") from None
    notes = _fault_notes(written, faults, len(variants) > len(chosen)) if merges_planes and written.faults else []
    if written.rates and len({design.fabric(written.topology).link_count for design in chosen}) > 1:
        counts = ", ".join(f"{each.name} has {each.fabric(written.topology).link_count:,}" for each in chosen)
        notes.append(
            f"Each part fails at the same rate in every design, so one with more links has more faults: {counts}."
        )
    notes += [note for design in chosen for note in _caveats(design, written, drains)]
    if not written.topology.is_leaf_spine and (rtt_s := written.topology.round_trip_s):
        notes.append(f"An rtt is {format_time(rtt_s)}, the round trip across four ordinary links. Some paths differ.")
    if (transports := {each.transport for each in written.traffic}) == {"tcp"}:
        notes = [note for note in notes if note != ROCE_CAVEAT]
    if "tcp" in transports:
        notes.append("TCP is the kernel's in every design. Only the fabric under it differs.")
    return trials, notes


def with_loss(drill: Drill, loss: float) -> Drill:
    """The drill with random loss on every packet that arrives at a host, from start to end. PFC's frames are spared."""
    if not loss:
        return drill
    fault = replace(make_fault(drill.layout, "loss", "all", f"{loss:.8%}"), transit_only=True)
    return replace(drill, timeline=[PlannedFault(0.0, None, fault), *drill.timeline])


def _fault_notes(drill: Drill, rule: str, widened: bool) -> list[str]:
    if rule == "same-place":
        return ["RoCE has one plane, so a fault in any plane hits the same place in that one, and costs it more."]
    notes = [
        "RoCE has one plane, whose links each stand for that link in all of MRC's planes. Where it can, a fault takes "
        "the same share of that link. 'Capacity left' is the least that a host, or one step of the way, kept."
    ]
    if widened:
        notes.append(
            "A link cannot go partly down, so an outage costs RoCE more than it costs MRC as the drill is written. "
            "In mrc-all-planes, MRC has that outage in every plane, and so loses the same share."
        )
    if unequal := unequal_faults(drill):
        notes.append(f"No fault of one plane costs the same share as '{unequal[0]}', so it hits the same place there.")
    return notes


def _caveats(design: Design, drill: Drill, drains: bool) -> list[str]:
    fabric = design.fabric(drill.topology)
    notes = [ROCE_CAVEAT] if design.transport == "roce" and not fabric.pfc else []
    if notes and fabric.link_rate_bps is not None and fabric.queue_bdps < lossless_queue_bdps(fabric):
        notes.append("RoCE's buffers are as deep as the lab allows, but this many hosts together could overflow them.")
    if fabric.pfc and design.transport == "roce":
        notes.append(f"With PFC, each switch has a shared buffer of {fabric.buffer_bytes / 1e6:g} MB.")
    elif fabric.pfc:
        notes.append(f"This drill's fabric has PFC, so {design.label} runs with it too, and without trimming.")
    if fabric.tiers != drill.topology.tiers:
        uplinks = drill.topology.spines * drill.topology.parallel_by_tier[0]
        notes.append(
            f"Three tiers are {fabric.summary}, with the same hosts and {counted(uplinks, 'uplink')} on each leaf. "
            f"So one uplink is {show_share(1 / uplinks)} of a leaf's, where on a real leaf of 32 it is 3%. A fault of "
            "a spine hits the one in its place in every pod."
        )
    if fabric.is_drawn and design.routing != "srv6":
        notes.append("Switches spread over the routes of least delay alone, while SRv6 can use longer ones too.")
    drawn_hosts = layout_of(fabric).hosts if fabric.is_drawn else []
    if design.transport == "roce" and (several := [host.name for host in drawn_hosts if len(host.ports) > 1]):
        notes.append(
            f"A drawn fabric has no planes to merge, so each RoCE QP keeps to one of the links of {several[0]}. "
            "It takes several QPs to fill them all."
        )
    if not fabric.pfc and "pause-storm" in drill.fault_kinds:
        notes.append(f"{design.label} runs without the pause storm, which nothing there would obey.")
    return notes + _timeline_notes(design, drill, drains) + _routing_notes(design, drill)


def _timeline_notes(design: Design, drill: Drill, drains: bool) -> list[str]:
    def others(timeline: Sequence[PlannedEvent]) -> list[PlannedEvent]:
        return [event for event in timeline if not isinstance(event, PlannedFault)]

    if not (written := others(drill.timeline)):
        return []
    kept = others(counterpart(drill, design, True, drains).timeline)
    notes = []
    if kept and design.routing != "srv6":
        notes.append(f"In {design.label} the switches are told to route around what is denied, so its flows move.")
    if len({event.start_s for event in kept}) < len({event.start_s for event in written}):
        note = f"{design.label} runs without {'some of ' * bool(kept)}the timeline's deny, allow and map."
        notes.append(note + " The virtual engine would drain a spine or an uplink for it." * (not drains))
    return notes


def _routing_notes(design: Design, drill: Drill) -> list[str]:
    fabric = design.fabric(drill.topology)
    if fabric.has_two_clocks:
        return [
            f"BGP's timers run in real time ({BGP_TIMERS.describe()}), and MRC's in slow motion. Their times are on "
            "two clocks: do not divide one by the other. With `timers: deployed`, in virtual time, they are on one."
        ]
    if not drill.fault_kinds & {*CARRIER_KINDS, "blackhole"}:
        return []
    if design.gains_bgp(drill.topology):
        return [f"With deployed timers, RoCE's fabric runs BGP ({BGP_TIMERS.describe()})."]
    if fabric.routing == "ecmp" and design.transport == "roce":
        return [
            f"{design.label} has static routes, so only a switch that has a dead link itself routes around it. "
            "The same design with -bgp or -bfd has a routing protocol."
        ]
    if fabric.routing == "adaptive" and fabric.timers == "tight":
        dead_rtts = BGP_TIMERS.bfd_multiplier * BGP_TIMERS.bfd_interval_ms / 1000 / fabric.round_trip_s
        return [f"Adaptive routing runs over BGP, whose tight timers find a silent link in {dead_rtts:.2g} rtt."]
    return []
