"""The kinds of fault, and which targets and values each takes."""

from dataclasses import dataclass, replace
from typing import Any

from mrclab import units
from mrclab.errors import BadInput, suggest
from mrclab.model.layout import Layout, Target
from mrclab.model.topology import MIN_LINK_RATE_BPS
from switch_agent.config import Match

_ANYTHING = ("link", "switch", "host", "plane", "all")
MAX_DELAY_S = 60.0
MIN_FLAP_S = 0.01

# For each kind: an example of its value, if it takes one, and the targets that it can hit.
KINDS = {
    "down": (None, _ANYTHING),
    "blackhole": (None, _ANYTHING),
    "loss": ("20%", _ANYTHING),
    "corrupt": ("1%", _ANYTHING),
    "rate": ("2mbit", _ANYTHING),
    "delay": ("5ms", _ANYTHING),
    "flap": ("1s/3s", _ANYTHING),
    "reboot": ("5s", _ANYTHING),
    "miswire": ("p0-leaf0:spine1", ("link",)),
    "slow": ("2x", ("host",)),
    "crash": (None, ("host",)),
    "pause-storm": (None, ("host", "switch")),
}
CARRIER_KINDS = ("down", "flap", "reboot", "crash")
MATCHING_KINDS = ("blackhole", "loss", "corrupt")


@dataclass(frozen=True)
class Fault:
    """A checked fault. `amounts` is its value in base units: a share, bits a second, seconds or a factor."""

    kind: str
    target: str  # with one_way, a link is named from the end that it is one-way from
    value: str | None = None
    one_way: bool = False
    amounts: tuple[float, ...] = ()
    transit_only: bool = False  # a loss that spares what crosses one cable only, such as pause frames
    unnoticed: bool = False  # its links between switches are dead, but still have their carrier
    match: Match | None = None  # the only frames that it hits

    def as_json(self) -> dict[str, object]:
        #: `kind`, `target`, `value`: as for `mrclab fault`
        #: `one_way`: whether it hits one direction only
        #: `match`: if it hits only some frames: their `least_bytes` and `most_bytes`, and whether they may be `data` or
        #:   `control`
        keys = {"kind": self.kind, "target": self.target, "value": self.value, "one_way": self.one_way}
        return keys | ({"match": self.match._asdict()} if self.match else {})

    def sped_up(self, slowdown: float) -> "Fault":
        """As it was before it was slowed down by that factor."""
        if self.kind == "rate":
            return replace(
                self, value=f"{self.amounts[0] * slowdown / 1e6:g}mbit", amounts=(self.amounts[0] * slowdown,)
            )
        if self.kind not in ("delay", "flap", "reboot"):
            return self
        times = tuple(time_s / slowdown for time_s in self.amounts)
        return replace(self, value="/".join(f"{time_s:g}s" for time_s in times), amounts=times)

    def __str__(self) -> str:
        only = self.match and _in_words(self.match)
        return " ".join(filter(None, (self.kind, self.target, self.value, "one-way" * self.one_way, only)))


def _in_words(match: Match) -> str:
    kind = "frames" if match.data == match.control else "data frames" if match.data else "control frames"
    return f"for {kind}" + f" of {match.least_bytes} to {match.most_bytes} bytes" * (match[:2] != Match()[:2])


def make_fault(
    layout: Layout,
    kind: str,
    target: str,
    value: str | None = None,
    one_way: bool = False,
    slowdown: float = 1.0,
    match: Match | None = None,
) -> Fault:
    """Check a fault against a fabric. `layout` is already slowed; `slowdown` scales the value to match."""
    kind = kind.strip().lower()
    if kind not in KINDS:
        raise BadInput(f"unknown fault '{kind}'; {suggest(kind, KINDS)}")
    example, target_kinds = KINDS[kind]
    if target[:1].isdigit():
        raise BadInput(f"'{target}' is a value, and the target comes first: {kind} {value or 'p0-spine1'} {target}")
    aim = layout.target(target)
    if aim.kind == "pattern":
        raise BadInput(f"{aim.name} matches {len(aim.matches)} targets, and this takes just one")
    if aim.kind not in target_kinds:
        raise BadInput(f"the {kind} fault needs a {' or a '.join(target_kinds)}, and {aim.name} is not one")
    if one_way and kind in (*CARRIER_KINDS, "miswire", "slow", "pause-storm"):
        raise BadInput(f"the {kind} fault has no direction; to cut one direction, use blackhole")
    if one_way and aim.node is None:
        raise BadInput(f"a one-way fault hits what leaves a node, so it needs a link, switch or host, not {aim.name}")
    if match and kind not in MATCHING_KINDS:
        raise BadInput(f"the {kind} fault hits every frame; only blackhole, loss and corrupt take a match")
    if kind == "pause-storm" and not layout.topology.pfc:
        raise BadInput("nothing obeys a pause on this fabric; build one with pfc: true, or compare on roce-pfc")
    name = aim.port.name if one_way and aim.port else aim.name
    if example is None:
        if value is not None:
            raise BadInput(f"the {kind} fault takes no value, but got '{value}'")
        return Fault(kind, name, None, one_way, match=match)
    if value is None:
        raise BadInput(f"the {kind} fault needs a value, like {example}")
    if kind == "miswire":
        return Fault(kind, name, _other_link(layout, aim, value))
    return Fault(kind, name, *_value(layout, aim, kind, value, slowdown, one_way), match=match)


def fault_from_json(layout: Layout, keys: dict[str, Any]) -> Fault:
    match = Match(**keys["match"]) if "match" in keys else None
    return make_fault(layout, keys["kind"], keys["target"], keys.get("value"), keys.get("one_way", False), match=match)


def _other_link(layout: Layout, aim: Target, value: str) -> str:
    link, other = aim.links[0], layout.port(value).link
    if other is link:
        raise BadInput(f"miswire swaps two cables, but {link.name} was given twice")
    if other.lower.node.kind != link.lower.node.kind:
        raise BadInput(f"{link.name} and {other.name} are in different tiers; swap two host links or two uplinks")
    return other.name


def _value(
    layout: Layout, aim: Target, kind: str, text: str, slowdown: float, one_way: bool
) -> tuple[str, bool, tuple[float, ...]]:
    topology = layout.topology
    if kind in ("loss", "corrupt"):
        share = units.parse_share(text)
        return f"{share * 100:g}%", one_way, (share,)
    if kind == "slow":
        if not 1 <= (factor := units.parse_multiple(text)) <= 100:
            raise BadInput(f"a host cannot be slowed {text}; give 1x to 100x")
        if topology.link_rate_bps is None:
            raise BadInput("with unlimited links a host has no rate to slow down from; set link_rate")
        return f"{factor:g}x", one_way, (factor,)
    if kind == "rate":
        if topology.link_rate_bps is None:
            raise BadInput("unlimited links have no shaper to slow down; set link_rate")
        rate_bps = units.parse_rate(text) / slowdown
        if not MIN_LINK_RATE_BPS <= rate_bps <= (fastest_bps := max(link.rate_bps or 0 for link in aim.typical_links)):
            limits = f"{units.format_rate(MIN_LINK_RATE_BPS)} to {units.format_rate(fastest_bps)}"
            raise BadInput(f"{aim.name} cannot be slowed to {text}; give {limits}")
        return f"{rate_bps / 1e6:g}mbit", one_way, (rate_bps,)
    parts = text.split("/")
    if len(parts) != (2 if kind == "flap" else 1):
        raise BadInput(f"'{text}' is not a value for {kind}; write it like {KINDS[kind][0]}")
    times = tuple(units.parse_time(part, topology.round_trip_s / slowdown) * slowdown for part in parts)
    if kind == "delay" and not 0 < times[0] <= MAX_DELAY_S:
        raise BadInput(f"a delay of {text} is out of range; give more than 0, and {MAX_DELAY_S:g}s at most")
    if kind != "delay" and min(times) < (least_s := MIN_FLAP_S / topology.needed_slowdown):
        raise BadInput(f"'{text}' is too short for {kind}; give at least {units.format_time(least_s / slowdown)}")
    return "/".join(f"{time_s:g}s" for time_s in times), one_way, times
