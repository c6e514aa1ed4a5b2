"""What faults do to each port. A port is worked out afresh from the faults left on it, so they heal independently."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from mrclab.model.faults import CARRIER_KINDS, Fault
from mrclab.model.graph import Port
from mrclab.model.layout import Layout, Target
from switch_agent.config import Impairment, Match


@dataclass
class PortEffect:
    up: bool = True
    rate_bps: float | None = None
    storms: bool = False  # it sends pause frames without end
    # These act on what arrives.
    loss: float = 0.0
    transit_loss: float = 0.0
    corrupt: float = 0.0
    delay_s: float = 0.0
    matched: dict[Match, "PortEffect"] = field(default_factory=dict)  # more, for some frames only

    def impairment(self) -> Impairment:
        matched = tuple((match, more.impairment()) for match, more in self.matched.items())
        return Impairment(self.loss, self.transit_loss, self.corrupt, self.delay_s, matched)


@dataclass
class Effects:
    ports: defaultdict[int, PortEffect] = field(default_factory=lambda: defaultdict(PortEffect))  # by id
    miswired: dict[int, Port] = field(default_factory=dict)  # by id: what the port is really plugged into
    slowness: dict[str, float] = field(default_factory=dict)  # by host

    def of(self, port: Port) -> PortEffect:
        return self.ports.get(port.id) or PortEffect()

    def peer(self, port: Port) -> Port:
        return self.miswired.get(port.id, port.peer)

    def has_carrier(self, port: Port) -> bool:
        return self.of(port).up and self.of(self.peer(port)).up


class _Aimed:
    """A fault, with its target looked up. Two are never equal, so that each of two like faults heals by itself."""

    def __init__(self, fault: Fault, layout: Layout) -> None:
        self.fault, self.target = fault, layout.target(fault.target)
        self.ports = [layout.port_at(port_id) for run in ports_hit(fault, self.target) for port_id in run]
        self.ports += [port.peer for port in self.ports if fault.unnoticed and not port.link.to_host]


class EffectsLedger:
    """Keeps `effects` up to date as faults come and go. A change costs in proportion to the ports that it touches."""

    def __init__(self, layout: Layout) -> None:
        self.effects = Effects()
        self._layout = layout
        self._groups: dict[Hashable, list[_Aimed]] = {}
        self._at_port: defaultdict[Port, list[_Aimed]] = defaultdict(list)  # in the order in which they came
        self._beyond_ports: list[_Aimed] = []  # miswires and slow hosts

    def put(self, key: Hashable, faults: Iterable[Fault]) -> set[int]:
        """Put these faults in the place of the earlier ones of that key. Return the ids of the ports touched."""
        old, new = self._groups.pop(key, []), [_Aimed(fault, self._layout) for fault in faults]
        if new:
            self._groups[key] = new
        lifted = {port for each in old for port in each.ports}
        for port in lifted:
            self._at_port[port] = [each for each in self._at_port[port] if each not in old]
            self.effects.ports.pop(port.id, None)
            for each in self._at_port[port]:
                self._apply(each, port)
        for each in new:
            for port in each.ports:
                self._at_port[port].append(each)
                self._apply(each, port)
        touched = {port.id for each in (*old, *new) for port in each.ports}
        if any(not each.ports for each in (*old, *new)):
            touched |= self._redo_beyond_ports(old, [each for each in new if not each.ports])
        return touched

    def _apply(self, aimed: _Aimed, port: Port) -> None:
        fault, effect = aimed.fault, self.effects.ports[port.id]
        if fault.unnoticed and not port.link.to_host:
            effect.loss = 1.0
        elif fault.kind in CARRIER_KINDS:
            effect.up = False
        elif fault.kind == "rate":
            effect.rate_bps = min(fault.amounts[0], effect.rate_bps or port.link.rate_bps or fault.amounts[0])
        elif fault.kind == "pause-storm":
            effect.storms = True
        else:
            hit = effect if fault.match is None else effect.matched.setdefault(fault.match, PortEffect())
            _impair(hit, fault, transit_only=fault.transit_only or aimed.target.kind == "switch")

    def _redo_beyond_ports(self, old: list[_Aimed], new: list[_Aimed]) -> set[int]:
        """All of them, since where a swap leaves a cable depends on the earlier swaps. Returns the ports that moved."""
        self._beyond_ports = [each for each in self._beyond_ports if each not in old] + new
        effects, before = self.effects, self.effects.miswired
        effects.miswired, effects.slowness = {}, {}
        for each in self._beyond_ports:
            fault, target = each.fault, each.target
            if fault.kind == "slow":
                effects.slowness[target.name] = effects.slowness.get(target.name, 1) * fault.amounts[0]
            elif fault.kind == "miswire":
                first, second = target.links[0].lower, self._layout.port(fault.value or "").link.lower
                for lower, upper in ((first, effects.peer(second)), (second, effects.peer(first))):
                    effects.miswired[lower.id], effects.miswired[upper.id] = upper, lower
        return {port_id for port_id, _ in before.items() ^ effects.miswired.items()}


def effects_of(layout: Layout, faults: Iterable[Fault]) -> Effects:
    ledger = EffectsLedger(layout)
    ledger.put("all", faults)
    return ledger.effects


def ports_hit(fault: Fault, target: Target) -> list[range]:
    """By id, the ports that lose their carrier, that send slowly, or at which what arrives is impaired."""
    if fault.kind in ("miswire", "slow"):
        return []
    if fault.kind in CARRIER_KINDS:
        return _carrier_ports(target)
    if fault.kind in ("rate", "pause-storm"):
        return _sending_ports(target, fault.one_way or fault.kind == "pause-storm")
    return _arrival_ports(target, fault.one_way)


def other_ends(run: range) -> range:
    shift = -1 if run.start % 2 else 1
    return range(run.start + shift, run.stop + shift, run.step)


def _impair(effect: PortEffect, fault: Fault, transit_only: bool) -> None:
    amount = fault.amounts[0] if fault.amounts else 1.0
    if fault.kind == "delay":
        effect.delay_s += amount
        return
    attribute = "corrupt" if fault.kind == "corrupt" else "transit_loss" if transit_only else "loss"
    setattr(effect, attribute, 1 - (1 - getattr(effect, attribute)) * (1 - amount))


def _upper_ends(target: Target) -> list[range]:
    return [run if run.start % 2 else other_ends(run) for run in target.ends]


def _carrier_ports(target: Target) -> list[range]:
    """Setting one end down takes the carrier from the other. Never a host's end, so hosts see just that."""
    return list(target.ends) if target.kind == "switch" else _upper_ends(target)


def _sending_ports(target: Target, one_way: bool) -> list[range]:
    if target.kind == "all":
        return _upper_ends(target)
    return [*target.ends, *(() if one_way else map(other_ends, target.ends))]


def _arrival_ports(target: Target, one_way: bool) -> list[range]:
    """Chosen so that a packet which crosses a switch or a plane is hit once."""
    if target.kind == "switch" and not one_way:
        return _carrier_ports(target)
    if target.kind == "plane":
        return [run for run, link in zip(target.ends, target.typical_links, strict=True) if link.to_host]
    return [*map(other_ends, _sending_ports(target, one_way))]
