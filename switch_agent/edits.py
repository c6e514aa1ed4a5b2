"""What has been done to a node by hand: each change as the command that makes it, with the request that undoes it."""

import re
import shlex
import socket
import struct
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from pyroute2.netlink import NLM_F_CREATE, NLM_F_EXCL, rtnl
from pyroute2.netlink.rtnl.ifinfmsg import IFF_UP

from switch_agent import entries, messages, netlink, tunables
from switch_agent.config import MTU, SID_DEVICE, SID_IFINDEX, NodeConfig, PortConfig, SwitchError
from switch_agent.entries import KernelEntry
from switch_agent.node import planned_entries

NETLINK_NETFILTER = 12
_GET_NFT_TABLES, _GET_NEXT_HOPS = 0xA01, 106
_LINK = struct.Struct("=4xiI4x")  # ifindex, flags
_TC = struct.Struct("=4xi4xII")  # ifindex, parent, priority and protocol
_NAME, _MTU, _MASTER, _INFO = 3, 4, 10, 18
_RULE_PRIORITY, _RULE_PROTOCOL, _KERNEL = 6, 21, 2
_STOCK_RULES = {socket.AF_INET: {0: 255, 32766: 254, 32767: 253}, socket.AF_INET6: {0: 255, 32766: 254}}  # tables
# Tunnel modules put a device that cannot be deleted in every namespace, and a delay fault has one of its own.
_NOT_BY_HAND = re.compile(r"(sit|tunl|ip6tnl|gre|gretap|erspan|ip6gre|ip_vti|ip6_vti)0|in-[0-9]+")
_FAMILY = {int(socket.AF_INET): "ip", int(socket.AF_INET6): "ip -6"}
_ONLY_PRINTED = re.compile(r"\\|\[detached\]|\b(pref medium|linkdown|dead|metric 1024|proto static)\b")


class Edit(NamedTuple):
    text: str  # a shell command, or if there is none that would repeat it, a few words
    repeatable: bool = True
    undo: bytes = b""  # none if programming the node undoes it


class _Link(NamedTuple):
    name: str
    up: bool
    mtu: int
    master: int
    kind: str
    settings: dict[int, bytes]  # those of its kind


def find(node: NodeConfig, held: list[KernelEntry]) -> list[Edit]:
    """In an order in which they can be made again. `held` is what faults have taken from its ports."""
    links = _links()
    names = {port.ifindex: port.interface for port in node.ports} | {index: each.name for index, each in links.items()}
    lost = {p.ifindex for p in node.ports if p.ifindex not in links or (p.up and not links[p.ifindex].up)}
    return [
        *_interfaces(node, links),
        *_settings(node, [port.interface for port in node.ports]),
        *_entries(node, held, names, lost),
        *_rules(),
        *_next_hop_objects(),
        *_traffic_control(node),
        *_firewall(),
    ]


def is_gate(port: PortConfig, qdisc: Any) -> bool:
    return port.lossless is not None and (qdisc["parent"], qdisc["handle"]) == (messages.DATA_CLASS, messages.GATE)


def is_slowed(port: PortConfig) -> bool:
    """Whether its shaper is below its configured rate."""
    if port.queue is None:
        return False
    classes = netlink.dump_raw(rtnl.RTM_GETTCLASS, _TC.pack(port.ifindex, 0, 0))
    found = (netlink.attributes(each[netlink.HEADER_BYTES + _TC.size :]) for each in classes)
    shapers = (netlink.attributes(each[2])[1] for each in found if each[1] == b"htb\0")
    return any(messages.HTB_CEILING.unpack_from(each)[0] < round(port.queue.rate_bps / 8) for each in shapers)


def _links() -> dict[int, _Link]:
    links = {}
    for message in netlink.dump_raw(rtnl.RTM_GETLINK, bytes(_LINK.size)):
        ifindex, flags = _LINK.unpack_from(message, netlink.HEADER_BYTES)
        found = netlink.attributes(message[netlink.HEADER_BYTES + _LINK.size :])
        info = netlink.attributes(found.get(_INFO, b""))
        numbers = _number(found.get(_MTU)), _number(found.get(_MASTER))
        settings = netlink.attributes(info.get(2, b""))
        links[ifindex] = _Link(_text(found[_NAME]), bool(flags & IFF_UP), *numbers, _text(info.get(1, b"")), settings)
    return links


def _interfaces(node: NodeConfig, links: dict[int, _Link]) -> Iterator[Edit]:
    known = {1: "lo", SID_IFINDEX: SID_DEVICE, SID_IFINDEX + 1: f"{SID_DEVICE}-peer"}
    known |= {port.ifindex: port.interface for port in node.ports}
    for ifindex, link in links.items():
        if known.get(ifindex) == link.name or _NOT_BY_HAND.fullmatch(link.name):
            continue
        undo, command = messages.delete_link(ifindex), f"ip link add name {shlex.quote(link.name)}{' up' * link.up}"
        if link.kind == "vrf":
            yield Edit(f"{command} type vrf table {_number(link.settings[1])}", undo=undo)
        elif link.kind in ("dummy", "bridge"):
            yield Edit(f"{command} type {link.kind}", undo=undo)
        else:
            yield Edit(f"the {link.kind} interface {link.name}", False, undo)
    for port in node.ports:
        if (own := links.get(port.ifindex)) is None or own.name != port.interface:
            yield Edit(f"ip link delete dev {port.interface}")
            continue
        changes = [f"mtu {own.mtu}"] * (own.mtu != MTU) + ["down"] * (port.up and not own.up)
        changes += [f"master {shlex.quote(links[own.master].name)}"] if own.master else []
        if changes:
            yield Edit(f"ip link set dev {port.interface} {' '.join(changes)}")


def _settings(node: NodeConfig, interfaces: Iterable[str]) -> Iterator[Edit]:
    for path, value in tunables.changed_sysctls(not node.is_host, interfaces).items():
        yield Edit(f"sysctl -qw {path.replace('/', '.')}={value}")
    if (source := tunables.tunnel_source()) != node.loopback:
        yield Edit(f"ip sr tunsrc set {source or '::'}")


def _entries(node: NodeConfig, held: list[KernelEntry], names: dict[int, str], lost: set[int]) -> Iterator[Edit]:
    """`lost` are ports that were deleted or set down by hand. What went with them is no edit of its own."""
    present, planned = entries.overlay(entries.read(), held), entries.parse(planned_entries(node))
    known, keys = set(planned), {entry.key for entry in present}
    cut = [entry for entry in planned if entry.uses(lost)]
    added = [entry for entry in present if entry not in known and not any(map(entry.is_part_of, cut))]
    added.sort(key=entries.in_order_of_need)
    for entry in planned:
        if entry.key not in keys and not entry.uses(lost):
            yield Edit(_command(entry, "delete", names))
    routes = iter(_printed([entry.request() for entry in added if entry.key.kind == rtnl.RTM_NEWROUTE]))
    taken = {entry.key for entry in known.intersection(present)}
    for entry in added:
        if entry.key.kind == rtnl.RTM_NEWROUTE:
            text = f"{_FAMILY[entry.key.family]} route {'append' if entry.key in taken else 'replace'} {next(routes)}"
        else:
            text = _command(entry, "replace", names)
        taken.add(entry.key)
        yield Edit(text, undo=netlink.deletion(entry.request()))


def _command(entry: KernelEntry, verb: str, names: dict[int, str]) -> str:
    """For an address or a neighbour, or to delete a route."""
    key = entry.key
    program, subject = _FAMILY[key.family], socket.inet_ntop(key.family, key.subject)
    if key.kind == rtnl.RTM_NEWROUTE:
        return f"{program} route {verb} {subject}/{key.length} metric {messages.ROUTE_METRIC}"
    device = f"dev {shlex.quote(names[entry.hops[0].ifindex])}"
    if key.kind == rtnl.RTM_NEWADDR:
        return f"{program} address {verb} {subject}/{key.length} {device}"
    mac = entry.meaning[0]
    return f"{program} neighbour {verb} {subject} {device}" + (
        f" lladdr {mac.hex(':')}" if verb != "delete" and isinstance(mac, bytes) and mac else ""
    )


def _rules() -> Iterator[Edit]:
    """Rules that the kernel made stay: it adds the one for VRFs only once in a namespace's life."""
    for family, stock in _STOCK_RULES.items():
        added, missing = [], dict(stock)
        for rule in netlink.dump_raw(rtnl.RTM_GETRULE, struct.pack("=B11x", family)):
            found = netlink.attributes(rule[netlink.HEADER_BYTES + 12 :])
            if rule[netlink.HEADER_BYTES] != family:  # a kernel without rules for this family lists all others
                missing.clear()
            elif _number(found.get(_RULE_PROTOCOL)) == _KERNEL:
                missing.pop(_number(found.get(_RULE_PRIORITY)), None)
            else:
                added.append(rule)
        for priority, table in missing.items():
            own = {_RULE_PRIORITY: struct.pack("=I", priority), _RULE_PROTOCOL: bytes([_KERNEL])}
            body = struct.pack("=B3xB2xB4x", family, table, 1) + netlink.packed(own)  # 1: look the table up
            undo = netlink.request(rtnl.RTM_NEWRULE, body, NLM_F_CREATE | NLM_F_EXCL)
            yield Edit(f"{_FAMILY[family]} rule delete pref {priority}", undo=undo)
        for rule, words in zip(added, _printed(added), strict=True):
            text = re.sub(r"^(\d+):", r"pref \1", words)
            yield Edit(f"{_FAMILY[family]} rule add {text}", undo=netlink.deletion(rule))


def _next_hop_objects() -> Iterator[Edit]:
    """A route that uses one is listed with its next hops spelt out."""
    with suppress(SwitchError):  # a kernel without them
        for message in netlink.dump_raw(_GET_NEXT_HOPS, bytes(8)):
            number = netlink.attributes(message[netlink.HEADER_BYTES + 8 :])[1]
            undo = netlink.request(_GET_NEXT_HOPS - 1, bytes(8) + netlink.packed({1: number}))
            yield Edit(f"the nexthop object {_number(number)}", False, undo)


def _traffic_control(node: NodeConfig) -> Iterator[Edit]:
    ports = {port.ifindex: port for port in node.ports}
    for qdisc in messages.dump(messages.TcObject, rtnl.RTM_GETQDISC):
        port, parent, kind = ports.get(qdisc["index"]), qdisc["parent"], qdisc.get_attr("kind")
        if port is None or not qdisc["handle"] or kind == "clsact" or is_gate(port, qdisc):
            continue
        if (parent, kind, qdisc["handle"]) != (messages.ROOT, "htb", messages.HTB) or port.queue is None:
            yield Edit(f"a {kind} qdisc on {port.interface}", False, messages.delete_qdisc(port.ifindex, parent))
    for ifindex, port in ports.items():
        if is_slowed(port):
            yield Edit(f"a lower rate on {port.interface}", False)
        for hook in (messages.INGRESS_HOOK, messages.EGRESS_HOOK, messages.HTB):
            own = {(messages.PROGRAM_PRIORITY, "bpf")}
            if hook == messages.INGRESS_HOOK and port.impairment.delay_s:
                own.add((messages.PROGRAM_PRIORITY + 1, "u32"))
            for priority, kind in sorted(set(_filters(ifindex, hook)) - own):
                undo = messages.delete_filters(ifindex, hook, priority)
                yield Edit(f"a {kind} filter on {port.interface}", False, undo)


def _filters(ifindex: int, hook: int) -> Iterator[tuple[int, str]]:
    """The priority and kind of each."""
    for message in netlink.dump_raw(rtnl.RTM_GETTFILTER, _TC.pack(ifindex, hook, 0)):
        *_, info = _TC.unpack_from(message, netlink.HEADER_BYTES)
        yield info >> 16, _text(netlink.attributes(message[netlink.HEADER_BYTES + _TC.size :])[1])


def _firewall() -> Iterator[Edit]:
    with suppress(OSError, SwitchError):  # a kernel without nftables has no rules
        if netlink.dump_raw(_GET_NFT_TABLES, bytes(4), NETLINK_NETFILTER):
            yield Edit(f"nft {shlex.quote(_output(['nft', 'list', 'ruleset']).strip())}")


def _printed(requests: Sequence[bytes]) -> list[str]:
    """Routes or rules in the words that `ip` takes. It prints them itself, in nearly those words."""
    if not requests:
        return []
    lines = []
    for line in _output(["ip", "-oneline", "monitor", "file", "/dev/stdin"], b"".join(requests)).splitlines():
        # An inline list is printed with a last place for the packet's own destination.
        line = re.sub(r"(mode inline segs .*?) :: \]", r"\1 ]", _ONLY_PRINTED.sub("", line))
        line = re.sub(r"segs \d+ \[ (.*?) \]", lambda match: "segs " + ",".join(match[1].split()), line)
        line = re.sub(r"(End\.B6\S*) segs", r"\1 srh segs", line)
        lines.append(shlex.join(re.sub(r" packets \d+ bytes \d+ errors \d+", " count", line).split()))
    return lines


def _output(command: list[str], given: bytes = b"") -> str:
    try:
        return subprocess.run(command, input=given, capture_output=True, check=True).stdout.decode(errors="replace")
    except (OSError, subprocess.CalledProcessError) as error:
        raise SwitchError(f"cannot list what was changed by hand: {error}") from None


def _number(data: bytes | None) -> int:
    return int.from_bytes(data or b"", sys.byteorder)


def _text(data: bytes) -> str:
    return data.rstrip(b"\0").decode(errors="replace")
