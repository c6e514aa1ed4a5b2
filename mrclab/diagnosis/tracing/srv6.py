"""What each SRv6 behaviour does to a packet's headers: RFC 8986 and RFC 9800, as Linux has them."""

from collections.abc import Sequence
from dataclasses import replace
from ipaddress import IPv6Address
from typing import NamedTuple

from mrclab.diagnosis.tracing.records import TracedHeader
from mrclab.model.addresses import usids_in
from mrclab.model.tables import TableRoute, table_name

_HEADENDS = {"encap": "H.Encaps", "encap.red": "H.Encaps.Red", "l2encap": "H.Encaps.L2"}
_HEADENDS |= {"l2encap.red": "H.Encaps.L2.Red", "inline": "H.Insert"}
_PAYLOADS = {"End.DX6": ["IPv6"], "End.DT6": ["IPv6"], "End.DX4": ["IPv4"], "End.DT4": ["IPv4"]}
_PAYLOADS |= {"End.DT46": ["IPv4", "IPv6"], "End.DX2": ["Ethernet"]}
_ENDPOINTS = ("End", "End.X", "End.T")
_DECAPSULATOR = {"IPv6": "End.DT6 or End.DX6", "IPv4": "End.DT4 or End.DX4", "Ethernet": "End.DX2"}


class Dropped(Exception):
    """A node drops the packet. `place` is a link, if the blame is not the node's."""

    def __init__(self, cause: str, reason: str, place: str | None = None) -> None:
        super().__init__(reason)
        self.cause, self.reason, self.place = cause, reason, place


class Applied(NamedTuple):
    behaviour: str
    effect: str
    headers: list[TracedHeader]
    took_segment: bool = False
    psp: bool = False
    doubt: tuple[str, str] | None = None  # a cause and a reason, should the packet go astray later


def apply(route: TableRoute, headers: Sequence[TracedHeader], tunnel_source: str) -> Applied | None:
    """Raises Dropped if the behaviour refuses the packet. None for one whose result cannot be known, like End.BPF."""
    if route.action == "encapsulate":
        return _headend(_HEADENDS[route.mode], route.segments, headers, tunnel_source)
    if route.behaviour in _ENDPOINTS:
        return _endpoint(route, headers)
    if route.behaviour in _PAYLOADS:
        return _decapsulate(route, headers)
    if route.behaviour in ("End.B6", "End.B6.Encaps"):
        _need_segment(route, headers[0])
        outer = headers[0] if route.behaviour == "End.B6" else advance(headers[0])
        return _headend(route.behaviour, route.segments, [outer, *headers[1:]], tunnel_source)
    return None


def advance(header: TracedHeader) -> TracedHeader:
    left = (header.segments_left or 0) - 1
    if left >= len(header.segments):
        raise Dropped("no-segment-left", "its SRH is malformed: Segments Left points past the end of the list")
    return replace(header, destination=header.segments[left], segments_left=left)


def decapsulator_for(header: TracedHeader) -> str:
    return _DECAPSULATOR.get(header.carries, "End.DT6")


def size_of(headers: Sequence[TracedHeader]) -> int:
    """In bytes."""
    return sum(
        (40 if header.version == 6 else 20)
        + (8 + 16 * len(header.segments) if header.segments else 0)
        + 14 * (header.carries == "Ethernet")
        for header in headers
    )


def _headend(behaviour: str, segments: Sequence[str], headers: Sequence[TracedHeader], source: str) -> Applied:
    first, listed = headers[0], list(segments[::-1])
    if behaviour in ("H.Insert", "End.B6"):
        listed = [first.destination, *listed]
        inserted = replace(first, destination=segments[0], segments=listed, segments_left=len(segments))
        effect = f"{behaviour}, insert an SRH: {', '.join(listed[::-1])}"
        return Applied(behaviour, effect, [inserted, *headers[1:]])
    listed = listed[:-1] if behaviour.endswith(".Red") else listed  # the first is in the address anyway
    carries = "Ethernet" if ".L2" in behaviour else f"IPv{first.version}"
    hop_limit = first.hop_limit if carries == "IPv6" else 64
    outer = TracedHeader(6, source, segments[0], hop_limit, carries, listed, len(segments) - 1 if listed else None)
    return Applied(behaviour, f"{behaviour} along {', '.join(segments)}", [outer, *headers])


def _endpoint(route: TableRoute, headers: Sequence[TracedHeader]) -> Applied:
    outer, name = headers[0], route.behaviour
    onwards = f", and go to {route.next_hop}" if route.next_hop else _in_table(route)
    doubt = None
    if route.shifts:
        name, doubt = "uA" if name == "End.X" else "uN", _odd_lengths(route)
        if (shifted := _shifted(outer.destination, route.block_bits, route.usid_bits)) is not None:
            headers = [replace(outer, destination=shifted), *headers[1:]]
            return Applied(name, f"shift ({name}){onwards}", headers, doubt=doubt)
        if not outer.segments_left:
            raise Dropped("no-segment-left", "the address ends at this switch: no uSID follows its own")
    elif route.prefix.prefixlen == 48 and (usids_in(outer.destination) or [])[1:]:
        doubt = "no-flavor", f"the route {route} does not shift uSIDs: that takes {name} with the next-csid flavor"
        if not outer.segments_left:
            raise Dropped(*doubt)
    _need_segment(route, outer)
    outer = advance(outer)
    effect = f"take {outer.destination} from the SRH" + f" ({name})" * route.shifts
    # Linux accepts psp beside next-csid, and then ignores it.
    if psp := "psp" in route.flavors and not route.shifts and outer.segments_left == 0:
        outer, effect = replace(outer, segments=[], segments_left=None), f"{effect}, remove the SRH (PSP)"
    return Applied(name, effect + onwards, [outer, *headers[1:]], True, psp, doubt)


def _shifted(address: str, block_bits: int, usid_bits: int) -> str | None:
    """The address with its argument moved up to the locator block. None if the argument is zero."""
    value, after_block = int(IPv6Address(address)), 128 - block_bits
    argument = value & (1 << after_block - usid_bits) - 1
    return str(IPv6Address(value >> after_block << after_block | argument << usid_bits)) if argument else None


def _odd_lengths(route: TableRoute) -> tuple[str, str] | None:
    length, in_block = route.prefix.prefixlen, usids_in(str(route.prefix.network_address)) is not None
    if route.block_bits + route.usid_bits == length and (route.block_bits == 32 or not in_block):
        return None
    fitting = (
        f"lblen 32 nflen {length - 32}"
        if in_block and length > 32
        else f"an lblen and an nflen that add up to {length}"
    )
    lengths = f"lblen {route.block_bits} and nflen {route.usid_bits}"
    return "usid-lengths", f"the SID {route.prefix} has {lengths}, so it shifts the wrong bits; it needs {fitting}"


def _need_segment(route: TableRoute, outer: TracedHeader) -> None:
    if not outer.segments_left:
        lack = "the packet has no SRH" if outer.segments_left is None else "Segments Left is 0"
        wraps = outer.carries in _DECAPSULATOR
        advice = f"; the last segment must decapsulate, as {decapsulator_for(outer)} does" * wraps
        raise Dropped("no-segment-left", f"its SID {route} needs a next segment, and {lack}{advice}")


def _decapsulate(route: TableRoute, headers: Sequence[TracedHeader]) -> Applied:
    outer, accepted = headers[0], _PAYLOADS[route.behaviour]
    if outer.segments_left:
        raise Dropped(
            "segments-left", f"its SID {route} must be the last segment, but Segments Left is {outer.segments_left}"
        )
    if outer.carries not in accepted or not headers[1:]:
        advice = (
            f", which takes {decapsulator_for(outer)}" if outer.carries in _DECAPSULATOR else ", with no inner header"
        )
        raise Dropped(
            "wrong-payload",
            f"its SID {route} decapsulates {' or '.join(accepted)}, but the packet carries {outer.carries}{advice}",
        )
    target = route.next_hop or route.next_interface
    effect = f"decapsulate, and go to {target}" if target else f"decapsulate{_in_table(route)}"
    return Applied(route.behaviour, effect, list(headers[1:]))


def _in_table(route: TableRoute) -> str:
    return "" if route.next_table is None else f", and look in table {table_name(route.next_table)}"
