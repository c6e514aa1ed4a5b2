"""A fabric's shape and settings, and the time scale that follows from them."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from mrclab.errors import BadSetting
from mrclab.model.algorithms import ALGORITHM_KEYS
from mrclab.model.drawing import DrawnLink, check_drawing
from mrclab.model.topology_keys import MAX_BUFFER_BYTES, TopologyKeys
from mrclab.reading.fields import key_of
from mrclab.units import (
    counted,
    exact_rate,
    exact_time,
    format_rate,
    format_size,
    format_time,
)
from nic_agent.additions import additions_named
from nic_agent.codec import wire
from nic_agent.config import (
    REAL_RTT_S,
    UNSHAPED_RTT_S,
)

FRAME_BYTES = 4234  # a full write packet on the wire
MAX_LINKS = 1 << 23
MIN_LINK_RATE_BPS = 10e3
MAX_SLOW_RATE_BPS = 10e9  # a faster link is a real one
MAX_LINK_RATE_BPS = 100e12
USUAL_SLOW_MOTION = 10_000  # in which the packet engines run a fabric that is written at real scale
MAX_RTT_S = 120.0
MAX_QUEUE_FRAMES = 32_000
MAX_NUMBERED_LINKS = 1024  # every switch then has routes to every other
BUFFER_BYTES_PER_BPS = 16e6 / 100e9  # of a switch with PFC, by the real rate of its links: 64 MB at 400 Gb/s
# Of a round trip across four links, half is spent on the links and half in the two hosts.
LINK_DELAY_RTTS = 1 / 16
HOSTS_DELAY_RTTS = 1 / 4  # each way
SITE_DELAY_RTTS = 4.5  # which makes a round trip between two sites ten times as long as one within a site

CLOS_KEYS = (
    *("planes", "leaves", "spines", "hosts_per_leaf", "rails", "uplink_rate"),
    *("tiers", "pods", "cores", "zones", "supers", "parallel_links", "sites", "site_rate", "site_delay"),
)
QP_KEYS = (  # those in which one QP may differ from the rest
    *ALGORITHM_KEYS,
    *("evs", "retire", "ack_timeout", "linear_retries", "exponential_retries", "mpr", "dynamic_mpr"),
    *("write_imm_limit", "trim_nacks", "timestamps", "service_time", "additions"),
)
_LISTED_IF_SET = (
    *(*CLOS_KEYS[5:], "hosts", "switches", "links"),
    *(*QP_KEYS[4:], "mtu", "udp_port", "trim_dscps", "resend_reserve"),
    *("pfc", "buffer", "pfc_watchdog", "dcqcn", "dcqcn_kmin", "dcqcn_kmax", "dcqcn_pmax"),
    *("timers", "link_detection", "port_remap"),
    *("numbered", "blank", "gpus_per_server", "scale_up_rate", "external"),
)


@dataclass(frozen=True, kw_only=True)
class Topology(TopologyKeys):
    """A fabric: planes of two to four tiers, or a graph that is drawn with hosts, switches and links."""

    def __post_init__(self) -> None:
        if self.is_drawn:
            object.__setattr__(self, "planes", 1)
            check_drawing(self.hosts, self.switches, self.links)
        else:
            self._check_tiers()
        self._check_external()
        if self.server_size % self.rails:
            message = f"a server has a NIC on each of {self.rails} rails, so gpus_per_server needs a multiple of that"
            raise BadSetting("gpus_per_server", message)
        if self.routing == "bgp" and self.is_drawn:
            raise BadSetting("routing", "BGP runs only on leaves and spines; on a drawn fabric use routing: ecmp")
        if self.runs_bgp and (self.numbered or self.blank != "none"):
            key = "numbered" if self.numbered else "blank"
            raise BadSetting(key, f"{key} is for fabrics with static routes, and this one runs BGP")
        if self.numbered and self.link_count > MAX_NUMBERED_LINKS:
            message = f"a numbered fabric has {MAX_NUMBERED_LINKS:,} links at most, and this has {self.link_count:,}"
            raise BadSetting("numbered", message)
        if self.link_count > MAX_LINKS:
            raise BadSetting(
                "leaves",
                f"this fabric has {self.link_count:,} links, and no engine holds over {MAX_LINKS:,}; "
                "'mrclab plan' sizes large fabrics without building them",
            )
        dscps = tuple(self.trim_dscps) if isinstance(self.trim_dscps, list | tuple) else ()
        if len(dscps) != 4 or len({*dscps, wire.DSCP_NO_TRIM, wire.DSCP_CONTROL}) != 6:
            message = "trim_dscps needs four different DSCPs, like [26, 34, 44, 46]; 24 and 48 are taken"
            raise BadSetting("trim_dscps", message)
        object.__setattr__(self, "trim_dscps", dscps)
        if self.pfc:
            object.__setattr__(self, "trimming", False)
        if self.link_rate_bps is None and (self.pfc or self.dcqcn != "off"):
            raise BadSetting("pfc" if self.pfc else "dcqcn", "unlimited links have no queues to watch; set link_rate")
        if self.dcqcn_kmin > self.dcqcn_kmax:
            sizes = format_size(self.dcqcn_kmin), format_size(self.dcqcn_kmax)
            raise BadSetting("dcqcn_kmin", "dcqcn_kmin ({}) is above dcqcn_kmax ({})".format(*sizes))
        if self.ecn_min > self.ecn_max:
            raise BadSetting("ecn_min", f"ecn_min ({self.ecn_min:.0%}) is above ecn_max ({self.ecn_max:.0%})")
        if self.link_rate_bps is None:
            if self.rtt_s:
                raise BadSetting("rtt", "unlimited links have no added latency; leave rtt out, or set link_rate")
            self._check_own_figures()
            return
        _check_rate(self.link_rate_bps, "link_rate")
        if self.link_rate_bps > MAX_SLOW_RATE_BPS:
            object.__setattr__(self, "real_link_rate_bps", max(self.real_link_rate_bps, self.link_rate_bps))
        shortest_s = FRAME_BYTES * 8 / self.link_rate_bps
        if not shortest_s <= self.round_trip_s <= MAX_RTT_S * 1.0001:
            limits = f"{format_time(shortest_s)} (one packet's time on a link) to {format_time(MAX_RTT_S)}"
            key = "real_link_rate" if self.rtt_s is None else "rtt"
            limits += ". It is in the lab's slow motion, and 'auto' stands for a real 12 µs" * (key == "rtt")
            raise BadSetting(key, f"the round trip comes to {format_time(self.round_trip_s)}; it must be {limits}")
        if self.queue_bytes > MAX_QUEUE_FRAMES * FRAME_BYTES:
            raise BadSetting("queue", f"a port's queue would hold over {MAX_QUEUE_FRAMES:,} packets; make it smaller")
        self._check_own_figures()

    def _check_external(self) -> None:
        object.__setattr__(self, "external", (self.external,) if isinstance(self.external, str) else self.external)
        for name in self.external:
            if name not in (self.hosts or (f"h{number}" for number in range(self.host_count))):
                raise BadSetting("external", f"this fabric has no host '{name}'")

    def _check_tiers(self) -> None:
        for key, given, needs, has in (
            ("pods", self.pods, "tiers: 3", self.tiers >= 3),
            ("cores", self.cores, "tiers: 3", self.tiers >= 3),
            ("zones", self.zones, "tiers: 4", self.tiers == 4),
            ("supers", self.supers, "tiers: 4", self.tiers == 4),
            ("site_rate", self.site_rate_bps, "sites: 2, or more", self.sites > 1),
            ("site_delay", self.site_delay_s, "sites: 2, or more", self.sites > 1),
        ):
            if given is not None and not has:
                raise BadSetting(key, f"{key} needs {needs}")
        if len(self.parallel_by_tier) != self.tiers - 1:
            needed = counted(self.tiers - 1, "number")
            raise BadSetting(
                "parallel_links", f"with {self.tiers} tiers, parallel_links is one number or lists {needed}"
            )
        if self.pod_count % self.zone_count:
            raise BadSetting("zones", f"{self.pod_count} pods cannot be shared evenly among {self.zone_count} zones")
        groups = f"{self.pod_count} {'pods' if self.tiers >= 3 else 'sites'}"
        for key, number in (("leaves", self.leaves), ("spines", self.spines)):
            if number % self.pod_count:
                raise BadSetting(key, f"a plane's {key} are shared evenly among its {groups}, and {number} cannot be")
        if (leaves := self.leaves // self.pod_count) % self.rails:
            raise BadSetting("rails", f"{leaves} leaves cannot be shared evenly among {self.rails} rails")
        if self.core_count % (step := self.spines // self.pod_count * self.zone_count):
            whose = "zone" if self.tiers == 4 else "site"
            raise BadSetting("cores", f"a pod's spines share their {whose}'s cores evenly; give a multiple of {step}")
        if self.tiers == 4 and self.super_count % (step := self.core_count // self.zone_count * self.sites):
            raise BadSetting("supers", f"a zone's cores share their site's supers evenly; give a multiple of {step}")
        if isinstance(each := self.hosts_per_leaf, tuple):
            if len(each) != self.leaves:
                message = f"hosts_per_leaf lists {counted(len(each), 'number')}, and leaves is {self.leaves}"
                raise BadSetting("hosts_per_leaf", message)
            if self.rails > 1:
                raise BadSetting("rails", "rails need the same number of hosts under every leaf")

    def _check_own_figures(self) -> None:
        """Of the links that have a rate or a delay of their own."""
        long_delay_s = self.long_link_delay_s if self.sites > 1 and self.link_rate_bps else self.site_delay_s
        figures: list[tuple[float | None, float | None, str, tuple[int, ...]]] = [
            (self.uplink_rate_bps, None, "uplink_rate", ()),
            (self.site_rate_bps, None, "site_rate", ()),
            (self.site_rate_bps or self.uplink_rate_bps, long_delay_s, "site_delay", ()),
            *((link.rate_bps, link.delay_s, "links", (index,)) for index, link in enumerate(self.links)),
        ]
        for rate_bps, delay_s, key, entry in (each for each in figures if each[0] or each[1]):
            if self.link_rate_bps is None:
                raise BadSetting(key, "among unlimited links none has a rate or a delay; set link_rate", *entry)
            _check_rate(rate_bps or self.link_rate_bps, key, *entry)
            if (delay_s or 0) > SITE_DELAY_RTTS * MAX_RTT_S:
                raise BadSetting(key, f"a link's delay is {SITE_DELAY_RTTS * MAX_RTT_S:g} s at most", *entry)
            if self.queue_bytes_at(rate_bps or self.link_rate_bps, delay_s or 0) > MAX_QUEUE_FRAMES * FRAME_BYTES:
                message = f"at this rate and delay, a port's queue would hold over {MAX_QUEUE_FRAMES:,} packets"
                raise BadSetting(key, f"{message}; lower either, or queue", *entry)

    @property
    def is_drawn(self) -> bool:
        return bool(self.hosts or self.switches or self.links)

    @property
    def is_leaf_spine(self) -> bool:
        """Whether every leaf is joined to every spine of its plane: two tiers, in one site."""
        return not self.is_drawn and self.pod_count == 1

    @property
    def has_sids(self) -> bool:
        """Whether each switch starts with its own SID."""
        return self.blank in ("none", "routes")

    @property
    def has_routes(self) -> bool:
        """Whether switches start with routes to anything."""
        return self.blank in ("none", "sids")

    @property
    def pod_count(self) -> int:
        """In a plane. With two tiers, each site is one pod."""
        return self.sites * ((self.pods or 2) if self.tiers >= 3 else 1)

    @property
    def core_count(self) -> int:
        """In a plane."""
        if self.tiers == 2:
            return 0
        below, above = self.parallel_by_tier[:2]
        fan = max(1, self.leaves // self.pod_count * below // above)
        return self.cores or self.zone_count * self.spines // self.pod_count * fan

    @property
    def zone_count(self) -> int:
        """In a plane. With fewer than four tiers, each site is one zone."""
        return self.sites * ((self.zones or 2) if self.tiers == 4 else 1)

    @property
    def super_count(self) -> int:
        """In a plane."""
        if self.tiers < 4:
            return 0
        below, above = self.parallel_by_tier[1:]
        fan = max(1, self.pod_count // self.zone_count * below // above)
        return self.supers or self.sites * self.core_count // self.zone_count * fan

    @property
    def blocks_and_switches(self) -> list[tuple[int, int]]:
        """For each tier of a plane: into how many groups with the same hosts below it falls, and its size."""
        blocks = self.leaves, self.pod_count, self.zone_count, self.sites
        return list(zip(blocks, (self.leaves, self.spines, self.core_count, self.super_count), strict=True))[
            : self.tiers
        ]

    @property
    def parallel_by_tier(self) -> tuple[int, ...]:
        each = self.parallel_links
        return each if isinstance(each, tuple) else (each,) * (self.tiers - 1)

    @property
    def has_parallel_links(self) -> bool:
        return max(self.parallel_by_tier) > 1

    @property
    def is_real_scale(self) -> bool:
        """Whether its links run at the real rate, which no packet engine can keep up with."""
        return (self.link_rate_bps or 0) > MAX_SLOW_RATE_BPS

    @property
    def reserves_for_resends(self) -> bool:
        """The lab's own addition to the switches, which `nscc-plain` does without unless it is asked for."""
        if self.resend_reserve is None:
            is_allowed = "resend_reserve" in additions_named(self.additions)
            return is_allowed and self.congestion_control.split()[0] != "nscc-plain"
        return self.resend_reserve

    def dscp_for(self, usual: int) -> int:
        """This fabric's number for the class that has that DSCP by default."""
        return dict(zip(wire.TRIM_DSCPS, self.trim_dscps, strict=True)).get(usual, usual)

    @property
    def timer_rtt_s(self) -> float:
        """The round trip that NICs count their timers in, even on unlimited links."""
        return self.round_trip_s or UNSHAPED_RTT_S

    @property
    def idle_bfd(self) -> bool:
        """Whether BFD is asked for though there is no BGP session for it to watch."""
        return self.bfd and not self.runs_bgp

    @property
    def runs_bgp(self) -> bool:
        return self.routing in ("bgp", "adaptive")

    @property
    def has_two_clocks(self) -> bool:
        """Whether BGP's timers run on the lab's clock as they are, so that no time can be given at real scale."""
        return self.routing == "bgp" and self.timers == "tight" and not self.is_real_scale

    @property
    def host_count(self) -> int:
        each = self.hosts_per_leaf
        return len(self.hosts) or (sum(each) if isinstance(each, tuple) else self.leaves * each)

    @property
    def server_size(self) -> int:
        return self.gpus_per_server or self.rails

    @property
    def link_count(self) -> int:
        tiers = self.blocks_and_switches
        stages = zip(pairwise(tiers), self.parallel_by_tier, strict=True)
        uplinks = sum(blocks * size // above * parallel for ((blocks, _), (above, size)), parallel in stages)
        long_links = tiers[-1][1] * (self.sites - 1) // 2
        return len(self.links) or self.planes * (self.host_count + uplinks + long_links)

    @cached_property
    def line_rate_bps(self) -> float | None:
        """A whole NIC's rate; in a drawn fabric, that of the fastest."""
        return None if self.link_rate_bps is None else max(map(self.nic_rate_bps, self.hosts or ["h0"]))

    def nic_rate_bps(self, host: str) -> float:
        """0 with unlimited links."""
        usual_bps = self.link_rate_bps or 0
        own = (link.rate_bps or usual_bps for link in self.links if host in link.between)
        return sum(own) if self.links else self.planes * usual_bps

    @property
    def slow_motion(self) -> float | None:
        """How many times slower the lab is than the network it stands for. None with unlimited links."""
        return None if self.link_rate_bps is None else self.real_link_rate_bps / self.link_rate_bps

    @property
    def round_trip_s(self) -> float:
        """The unloaded round trip across four links: `rtt_s` with auto worked out. 0 with unlimited links."""
        return REAL_RTT_S * (self.slow_motion or 0) if self.rtt_s is None else self.rtt_s

    @property
    def link_delay_s(self) -> float:
        """Of a link that is given none, each way."""
        return LINK_DELAY_RTTS * self.round_trip_s

    @property
    def long_link_delay_s(self) -> float:
        return SITE_DELAY_RTTS * self.round_trip_s if self.site_delay_s is None else self.site_delay_s

    @property
    def queue_bytes(self) -> int:
        """The data queue of a switch port that runs at `link_rate`. 0 with unlimited links."""
        return self.queue_bytes_at(self.link_rate_bps or 0, self.link_delay_s)

    def queue_bytes_at(self, rate_bps: float, delay_s: float) -> int:
        """A link's data queue, in whole frames. With PFC it may take all of its switch's buffer."""
        if self.pfc:
            return self.buffer_bytes // FRAME_BYTES * FRAME_BYTES
        return math.ceil(self.queue_bdps * self.bdp_bytes(rate_bps, delay_s) / FRAME_BYTES) * FRAME_BYTES

    @property
    def buffer_bytes(self) -> int:
        return self.buffer or min(MAX_BUFFER_BYTES, round(BUFFER_BYTES_PER_BPS * self.real_link_rate_bps))

    def bdp_bytes(self, rate_bps: float, delay_s: float) -> float:
        """A link's bandwidth-delay product. That of a long link goes by the longer round trip of its traffic."""
        return rate_bps / 8 * (self.round_trip_s + (2 * delay_s if delay_s > self.link_delay_s else 0))

    @property
    def summary(self) -> str:
        """Its switches, in a few words."""
        if self.is_drawn:
            return f"{len(self.switches)} drawn switch{'es' * (len(self.switches) > 1)}"
        sizes = zip(self.blocks_and_switches, ("leaves", "spines", "cores", "supers"), strict=False)
        tiers = " + ".join(f"{size:,} {kind}" for (_, size), kind in sizes)
        groups = [f"{self.pod_count} pods"] * (self.tiers >= 3) + [f"{self.zone_count} zones"] * (self.tiers == 4)
        groups += [f"{self.sites} sites"] * (self.sites > 1)
        return f"{self.planes} × ({tiers})" + f" in {' and '.join(groups)}" * bool(groups)

    @property
    def needed_slowdown(self) -> float:
        """By how much a packet engine must slow it."""
        return USUAL_SLOW_MOTION / (self.slow_motion or 1) if self.is_real_scale else 1

    def slowed(self, factor: float) -> "Topology":
        """The same network in slower motion."""
        if self.link_rate_bps is None or factor == 1:
            return self
        return replace(
            self,
            link_rate_bps=self.link_rate_bps / factor,
            uplink_rate_bps=self.uplink_rate_bps and self.uplink_rate_bps / factor,
            site_rate_bps=self.site_rate_bps and self.site_rate_bps / factor,
            rtt_s=self.rtt_s and self.rtt_s * factor,
            site_delay_s=self.site_delay_s and self.site_delay_s * factor,
            links=tuple(link.slowed(factor) for link in self.links),
        )

    def settings(self) -> dict[str, Any]:
        """The keys and values of a topology file that describes this fabric."""
        values = {
            key: _as_written(field.name, value)
            for field in fields(self)
            for key, value in [(key_of(field.name), getattr(self, field.name))]
            if not (key in _LISTED_IF_SET and value == field.default) and not (self.is_drawn and key in CLOS_KEYS[1:])
        }
        return values | {
            **({"timers": self.timers} if self.is_real_scale else {}),
            "link_rate": values["link_rate"] or "unlimited",
            "real_link_rate": f"{self.real_link_rate_bps / 1e9:.12g}gbit",
            "rtt": values["rtt"] or "auto",
            "queue": f"{self.queue_bdps:.12g}bdp",
            "ecn_min": f"{self.ecn_min * 100:.12g}%",
            "ecn_max": f"{self.ecn_max * 100:.12g}%",
            **({"dcqcn_pmax": f"{self.dcqcn_pmax * 100:.12g}%"} if "dcqcn_pmax" in values else {}),
        }


def _check_rate(rate_bps: float, key: str, *entry: int) -> None:
    if not MIN_LINK_RATE_BPS <= rate_bps <= MAX_LINK_RATE_BPS:
        limits = f"{format_rate(MIN_LINK_RATE_BPS)} to {format_rate(MAX_LINK_RATE_BPS)}"
        raise BadSetting(key, f"links cannot run at {format_rate(rate_bps)}; give {limits}", *entry)


def _as_written(attribute: str, value: Any) -> Any:
    if attribute.endswith("_rtts"):
        return f"{value:.12g}rtt" if value else "off"
    if isinstance(value, tuple):
        return [each.as_written() if isinstance(each, DrawnLink) else each for each in value]
    if value is not None and attribute.endswith(("_bps", "_s")):
        return exact_rate(value) if attribute.endswith("_bps") else exact_time(value)
    return value
