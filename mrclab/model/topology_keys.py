"""The keys of a topology file, and how each is read. The key reference is written from them."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from mrclab.errors import BadInput
from mrclab.model import addresses
from mrclab.model.algorithms import ACK_TIMEOUT, ADDITIONS_KEY, CONGESTION_CONTROL, PATH_SELECTION
from mrclab.model.drawing import LinkEntry, NodeName
from mrclab.reading.fields import OneOrEach, Parsed, choice, count, format_version, key_of, switch
from mrclab.units import (
    parse_multiple,
    parse_rate,
    parse_share,
    parse_size,
    parse_time,
)
from nic_agent.additions import ALL
from nic_agent.codec import wire
from nic_agent.config import (
    ENDLESS_RETRIES,
    MAX_LINEAR_RETRIES,
    MAX_MPR,
    MAX_WRITE_IMM_LIMIT,
    REAL_RTT_S,
)

MAX_SITES = 8
MAX_SWITCHES = 16_384  # of one tier in one plane
MAX_HOSTS_PER_LEAF = 4096
MIN_BUFFER_BYTES, MAX_BUFFER_BYTES = 100_000, 128_000_000
DCQCN_PROFILES = ("off", "default", "stronger", "strongest")
_MAX_DELAY_S = 60
_MTUS = (256, 512, 1024, 2048, wire.PMTU)
_EXTERNAL = OneOrEach(str.lower, "hosts that get no NIC agent, so that a program of yours can be their NIC")
_TRIM_DSCPS = OneOrEach(
    count(1, 63, "").parse, "four DSCPs: trimmable, resent, trimmed, trimmed at the last hop", ("integer", "string")
)
_HOSTS_PER_LEAF = OneOrEach(
    count(1, MAX_HOSTS_PER_LEAF, "").parse,
    f"the hosts under each leaf, up to {MAX_HOSTS_PER_LEAF}; a list with one for each leaf also sets leaves",
    ("integer", "string"),
)
_PARALLEL_LINKS = OneOrEach(
    count(1, 256, "").parse,
    "the links between two switches that are joined; a list has one number for each tier but the top",
    ("integer", "string"),
)


def _link_rate(text: str) -> float | None:
    return None if text.lower() == "unlimited" else parse_rate(text)


def _mtu(text: str) -> int:
    if (size := parse_size(text)) not in _MTUS:
        raise BadInput(f"an MTU cannot be {text}; choose from {', '.join(map(str, _MTUS))}")
    return size


def _buffer(text: str) -> int:
    if not MIN_BUFFER_BYTES <= (size := parse_size(text)) <= MAX_BUFFER_BYTES:
        raise BadInput(f"a switch's buffer cannot be {text}; give 100kB to {MAX_BUFFER_BYTES // 10**6}MB")
    return size


def _threshold(text: str) -> int:
    if (size := parse_size(text)) > MAX_BUFFER_BYTES:
        raise BadInput(f"a queue cannot hold {text}; give {MAX_BUFFER_BYTES // 10**6}MB at most")
    return size


def _delay(text: str) -> str:
    """It stays as it is written, because what it comes to depends on other keys."""
    if text.lower() != "auto" and not 0 <= parse_time(text, REAL_RTT_S) <= _MAX_DELAY_S:
        raise BadInput(f"{text} is out of range; give 0s to {_MAX_DELAY_S}s, round trips like 4rtt, or auto")
    return text.lower().replace(" ", "")


def _retries_or_auto(text: str) -> object:
    return None if text.lower() == "auto" else count(0, ENDLESS_RETRIES, "").parse(text)


def _watchdog(text: str) -> float | None:
    if text.lower() == "auto":
        return None
    return 0.0 if text.lower() in ("off", "false", "no") else parse_multiple(text, "rtt")


def _dcqcn(text: str) -> object:
    words = dict.fromkeys(("on", "true", "yes"), "default") | dict.fromkeys(("false", "no"), "off")
    return choice(*DCQCN_PROFILES).parse(words.get(text.lower(), text))


def _blank(text: str) -> object:
    words = dict.fromkeys(("on", "true", "yes"), "all") | dict.fromkeys(("off", "false", "no"), "none")
    return choice("none", "sids", "routes", "all").parse(words.get(text.lower(), text))


def _switch_or_auto(text: str) -> object:
    return None if text.lower() == "auto" else switch("").parse(text)


def _time_or_auto(text: str) -> float | None:
    return None if text.lower() == "auto" else parse_time(text)


@dataclass(frozen=True, kw_only=True)
class TopologyKeys:
    """Each key's parser, description and default. `Topology` checks them against each other."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid", "alias_generator": key_of}

    version: Annotated[int, format_version(1)] = 1
    planes: Annotated[
        int, count(1, addresses.MAX_PLANES, "independent leaf-spine networks; a host has a port in each")
    ] = 8
    leaves: Annotated[int, count(1, MAX_SWITCHES, "leaves in each plane")] = 4
    spines: Annotated[int, count(1, MAX_SWITCHES, "spines in each plane")] = 4
    hosts_per_leaf: Annotated[int | tuple[int, ...], _HOSTS_PER_LEAF] = 2
    rails: Annotated[int, count(1, MAX_SWITCHES, "NICs a server; must divide the leaves of a pod or site")] = 1
    gpus_per_server: Annotated[
        int | None, count(1, MAX_HOSTS_PER_LEAF, "hosts in a row whose GPUs share a scale-up link; by default rails")
    ] = None
    scale_up_rate_bps: Annotated[
        float | None, Parsed(parse_rate, "of each GPU, each way, and always real, like 3.6tbit; by default the GPU's")
    ] = None
    tiers: Annotated[
        int, count(2, 4, "2; 3 for pods of leaves and spines under cores; or 4 for zones of those under supers")
    ] = 2
    pods: Annotated[int | None, count(2, MAX_SWITCHES, "with three tiers or four, in each site; by default 2")] = None
    cores: Annotated[
        int | None, count(1, MAX_SWITCHES, "in each plane; by default a spine has as many as it has leaves")
    ] = None
    zones: Annotated[int | None, count(2, MAX_SWITCHES, "with four tiers, in each site; by default 2")] = None
    supers: Annotated[
        int | None, count(1, MAX_SWITCHES, "in each plane; by default a core has as many as it has spines")
    ] = None
    parallel_links: Annotated[int | tuple[int, ...], _PARALLEL_LINKS] = 1
    sites: Annotated[int, count(1, MAX_SITES, "sites that share the switches evenly, joined by long links")] = 1
    hosts: tuple[NodeName, ...] = ()
    switches: tuple[NodeName, ...] = ()
    links: tuple[LinkEntry, ...] = ()
    link_rate_bps: Annotated[
        float | None,
        Parsed(_link_rate, "10kbit to 10gbit in slow motion; a real one, like 400gbit; or in the kernel unlimited"),
    ] = 10e6
    uplink_rate_bps: Annotated[float | None, Parsed(parse_rate, "between switches; by default link_rate")] = None
    site_rate_bps: Annotated[float | None, Parsed(parse_rate, "of each long link; by default uplink_rate")] = None
    site_delay_s: Annotated[
        float | None, Parsed(_time_or_auto, "of a long link, each way; by default auto, which is 4.5 rtt")
    ] = None
    real_link_rate_bps: Annotated[float, Parsed(parse_rate, "the rate that a link stands for, like 100gbit")] = 100e9
    rtt_s: Annotated[
        float | None,
        Parsed(_time_or_auto, "the idle round trip over a spine, like 120ms; auto is 12 µs in slow motion"),
    ] = None
    routing: Annotated[
        str,
        choice(
            *("srv6", "ecmp", "bgp", "adaptive"),
            meaning="under ecmp and bgp the switches hash; under adaptive they take the least loaded of BGP's ways",
        ),
    ] = "srv6"
    timers: Annotated[
        str,
        choice("tight", "deployed", meaning="those that fit slow motion, or real clusters', the default at real scale"),
    ] = "tight"
    link_detection: Annotated[
        str,
        Parsed(_delay, "until switches notice a dead link: like 4rtt, or 50ms at real scale; auto goes by timers"),
    ] = "auto"
    port_remap: Annotated[
        str,
        Parsed(_delay, "how long a NIC stops at the loss of a port: 9rtt, or 1s at real scale; auto goes by timers"),
    ] = "auto"
    numbered: Annotated[bool, switch("whether links and switches have addresses, with routes to every locator")] = False
    blank: Annotated[
        str, Parsed(_blank, "what switches start without: none, sids, routes or all", ("string", "boolean"))
    ] = "none"
    external: Annotated[tuple[str, ...], _EXTERNAL] = ()
    trimming: Annotated[bool, switch("whether a full queue trims instead of dropping")] = True
    queue_bdps: Annotated[
        float,
        Parsed(lambda text: parse_multiple(text, "bdp"), "a switch port's data queue, in multiples of its rate × rtt"),
    ] = 1.0
    ecn: Annotated[bool, switch("whether switches mark")] = True
    ecn_min: Annotated[float, Parsed(parse_share, "how full a queue is when marking starts, like 20%")] = 0.2
    ecn_max: Annotated[float, Parsed(parse_share, "how full a queue is when all packets are marked, like 80%")] = 0.8
    ecn_last_hop: Annotated[bool, switch("whether ports that face hosts mark too")] = False
    pfc: Annotated[bool, switch("whether the fabric is lossless: switches pause their neighbours, and never trim")] = (
        False
    )
    buffer: Annotated[
        int | None, Parsed(_buffer, "with pfc, each switch's shared buffer, like 64MB", ("string", "integer"))
    ] = None
    pfc_watchdog_rtts: Annotated[
        float | None,
        Parsed(
            _watchdog,
            "with pfc, the longest pause before a switch drops the queue: like 200rtt, or off; auto goes by timers",
            ("string", "boolean"),
        ),
    ] = None
    dcqcn: Annotated[
        str, Parsed(_dcqcn, f"RoCE's congestion control: {', '.join(DCQCN_PROFILES)}", ("string", "boolean"))
    ] = "off"
    dcqcn_kmin: Annotated[
        int, Parsed(_threshold, "with pfc, the queue at which marking starts, like 150kB", ("string", "integer"))
    ] = 150_000
    dcqcn_kmax: Annotated[
        int, Parsed(_threshold, "with pfc, the queue beyond which every packet is marked", ("string", "integer"))
    ] = 1_500_000
    dcqcn_pmax: Annotated[float, Parsed(parse_share, "with pfc, the chance of a mark at dcqcn_kmax, like 20%")] = 1.0
    evs: Annotated[int, count(1, 2048, "the size of a QP's EV set, at least one a plane; further paths are spares")] = (
        256
    )
    congestion_control: Annotated[str, CONGESTION_CONTROL] = "nscc"
    path_selection: Annotated[str, PATH_SELECTION] = "mrc"
    retire: Annotated[bool, switch("whether NICs retire the EVs that lose packets")] = True
    additions: Annotated[str, ADDITIONS_KEY] = ALL
    resend_reserve: Annotated[
        bool | None,
        Parsed(
            _switch_or_auto,
            "whether a queue keeps room for resends; by default, but with nscc-plain",
            ("boolean", "string"),
        ),
    ] = None
    ack_timeout: Annotated[str, ACK_TIMEOUT] = "auto"
    linear_retries: Annotated[int, count(0, MAX_LINEAR_RETRIES, "retries that each wait one timeout")] = 7
    exponential_retries: Annotated[
        int | None,
        Parsed(
            _retries_or_auto,
            "further retries, each twice as long: 0 to 25, which is for ever; auto goes by timers",
            ("integer", "string"),
        ),
    ] = None
    mpr: Annotated[int, count(1, MAX_MPR, "a responder's window, in units of 128 packets")] = MAX_MPR
    dynamic_mpr: Annotated[bool, switch("whether a responder may change its window in its SACKs")] = False
    write_imm_limit: Annotated[int, count(1, MAX_WRITE_IMM_LIMIT, "immediates that may be outstanding")] = 128
    trim_nacks: Annotated[bool, switch("whether responders NACK trimmed packets; if not, none is trimmed")] = True
    timestamps: Annotated[bool, switch("whether writes carry a timestamp")] = False
    service_time: Annotated[bool, switch("whether responders report how long they took")] = False
    mtu: Annotated[int, Parsed(_mtu, "a packet's payload: 256, 512, 1024, 2048 or 4096", ("integer", "string"))] = (
        wire.PMTU
    )
    udp_port: Annotated[int, count(1, 0xFFFF, "MRC's UDP destination port")] = wire.UDP_PORT
    trim_dscps: Annotated[tuple[int, ...], _TRIM_DSCPS] = wire.TRIM_DSCPS
    ecmp_seed: Annotated[int, count(0, (1 << 32) - 1, "salts the switches' ECMP hashes")] = 1
    bfd: Annotated[bool, switch("with routing: bgp or adaptive, whether its sessions use BFD")] = False
