"""Follows a packet from route to route inside one node, by asking the node's kernel at each turn."""

from ipaddress import IPv6Network, ip_address

from mrclab.diagnosis.tracing import losses, srv6
from mrclab.diagnosis.tracing.reading import NodePacket
from mrclab.diagnosis.tracing.records import Hop, RouteStep, TracedHeader, TraceLoss
from mrclab.diagnosis.tracing.srv6 import Dropped
from mrclab.lab import Lab
from mrclab.model import addresses
from mrclab.model.graph import Node
from mrclab.model.tables import LOCAL_TABLE, MAIN_TABLE, RouteQuery, Table, TableRoute, table_name

_MOST_STEPS = 64
_MOST_HEADERS = 6


class Routing:
    """Explains one hop. What the taps saw always stands, and where the routes say otherwise it says so."""

    def __init__(self, lab: Lab, node: Node, table: Table, hop: Hop, packet: NodePacket, query: RouteQuery) -> None:
        """`query` says how the packet came to the node. Its addresses are replaced at each lookup."""
        self._lab, self._node, self._hop, self._packet, self._query = lab, node, hop, packet, query
        self._table = table
        self._headers = packet.headers
        self._left: NodePacket | None = None
        self.outs: tuple[str, ...] | None = ()  # where the routes send it; None if that cannot be known
        self._remark = ""  # on the last lookup, for the step that follows it
        self.doubts: list[TraceLoss] = []  # mistakes that do not drop a packet, but may send it astray

    def explain(self, left: NodePacket | None, taken_in: bool) -> TraceLoss | None:
        """Fill in the hop's steps. `left` is the packet as it was seen to leave. If it did not, return why not."""
        self._left, loss = left, None
        try:
            self._follow_routes()
        except Dropped as drop:
            loss = TraceLoss(drop.place or self._node.name, drop.cause, drop.reason)
        if left is None:
            return None if taken_in else loss
        outs = self.outs
        if outs is not None and (self._hop.out not in outs or _course(left.headers) != _course(self._headers)):
            address = left.headers[0].destination
            effect = f"but it left by {self._hop.out} for {address}, so more than these routes decided"
            self._hop.steps.append(RouteStep("unknown", "", effect, address))
        return None

    def _follow_routes(self) -> None:
        self._shift_in_tc_program()
        last: TableRoute | None = None
        for _ in range(_MOST_STEPS):
            if last is not None and last.next_interface is not None:
                self.outs = (last.next_interface,)
                return
            route = self._look_up(last)
            if route.action == "local":
                if self._take_in(route, last):
                    return
                last = None
            elif "lo" in route.interfaces:
                self._record("drop", route, "")
                raise losses.on_loopback(route, self._table)
            elif route.action == "forward":
                self._forward(route, last)
                return
            elif route.is_sid and self._query.arrived_on is None:
                self._record("drop", route, "")
                raise Dropped("local-segment", f"{route.prefix} is its own SID, which acts only on packets that arrive")
            elif not self._apply(route, str(route)):
                self.outs = None
                return
            else:
                last = route
            if last is not None and len(self._headers) > _MOST_HEADERS:
                raise Dropped("loop", f"the first segment of {last} leads back to that route, again and again")
        raise Dropped("loop", "its routes hand the packet to each other without end")

    def _shift_in_tc_program(self) -> None:
        if self._lab.dataplane == "bpf" and self._node.kind != "host" and self._query.arrived_on is not None:
            sid = TableRoute(IPv6Network(addresses.usid_prefix(self._node.usid)), "shift", (), 0)
            while ip_address(self._headers[0].destination) in sid.prefix:
                self._apply(sid, f"{sid.prefix} tc program")

    def _look_up(self, last: TableRoute | None) -> TableRoute:
        """The next route, after the behaviour of `last`. Raises Dropped if there is none, or if it drops."""
        outer, number = self._headers[0], last.next_table if last else None
        address, refusal = (last and last.next_hop) or outer.destination, None
        if number is not None:  # the kernel cannot be asked about one table, but then no rule has a say either
            route = self._table.match(address, number)
        else:
            query = self._query._replace(destination=address, source=outer.source if outer.source != "::" else None)
            if len(self._headers) == 1:
                query = query._replace(protocol=self._packet.protocol, ports=self._packet.ports)
            route, refusal = self._lab.instruments.look_up(
                self._node, query if last is None else query._replace(device=None)
            )
        if route is not None and route.action != "drop":
            self._remark = self._why(route, address, number is None)
            return self._chosen(route)
        if self._query.arrived_on is not None and (self._node.kind == "host" or outer.version == 4):
            self._check_forwarding(number)  # without it, IPv4 refuses every lookup
        if route is None and refusal is not None:
            route = next((each for each in self._table.covering(address, None) if each.mode == refusal), None)
        if route is not None:
            self._record("drop", route, "")
        raise losses.no_route(self._lab.layout, self._node, self._table, address, losses.Miss(route, refusal, last))

    def _chosen(self, route: TableRoute) -> TableRoute:
        """Of a route's several policies, the one that the packet was seen to get."""
        seen = {each for header in (self._left.headers if self._left else ()) for each in _addresses(header)}
        fitting = [choice for choice in route.choices if seen.issuperset(choice.segments)]
        return max(fitting or route.choices, key=lambda choice: len(choice.segments), default=route)

    def _apply(self, route: TableRoute, text: str) -> bool:
        """False if the behaviour's result cannot be known."""
        try:
            applied = srv6.apply(route, self._headers, self._tunnel_source())
        except Dropped:
            self._record("drop", text, "")
            raise
        if applied is None:
            self._record(route.behaviour, text, "")
            return False
        self._headers = applied.headers
        self._record(applied.behaviour, text, applied.effect, applied.psp)
        if route.shifts:
            self._hop.shift = text
        if applied.took_segment:
            self._hop.next_segment = self._headers[0].destination
        if applied.doubt is not None:
            self.doubts.append(TraceLoss(self._node.name, *applied.doubt))
        return True

    def _tunnel_source(self) -> str:
        """Without one that is set, Linux picks among the node's addresses."""
        if (stack := self._table.stack) is None:
            return "::"
        return stack.tunnel_source or next(iter(stack.global_addresses(6)), self._node.link_local)

    def _take_in(self, route: TableRoute, last: TableRoute | None) -> bool:
        """The destination is an address of the node. False if the packet goes on from there."""
        outer, stack, arrived_on = self._headers[0], self._table.stack, self._query.arrived_on
        if last is not None and last.behaviour in ("End", "End.X", "End.T", "End.DX6"):
            self._record("drop", route, "")
            raise losses.own_address(last, outer)
        if outer.segments_left is not None and stack and arrived_on and arrived_on not in stack.accepts_srh:
            self._record("drop", route, "")
            reason = f"it takes no SRH for its own address, since seg6_enabled is 0 for {arrived_on} or for all"
            raise Dropped("seg6-disabled", reason)
        if outer.segments_left:
            self._headers = [srv6.advance(outer), *self._headers[1:]]
            self._hop.next_segment = self._headers[0].destination
            self._record("End", route, f"take {self._hop.next_segment} from the SRH")
        elif self._headers[1:] and outer.segments_left == 0 and outer.carries != "Ethernet":
            self._headers = self._headers[1:]
            self._record("deliver", route, "the SRH is used up, so decapsulate")
        elif self._headers[1:]:
            self._record("drop", route, "")
            reason = f"{outer.destination} is a plain address, and nothing there takes off the outer header"
            raise Dropped("not-decapsulated", f"{reason}; end the path with a SID like {srv6.decapsulator_for(outer)}")
        else:
            self._record("deliver", route, "")
            return True
        return False

    def _forward(self, route: TableRoute, last: TableRoute | None) -> None:
        outer, out, self.outs = self._headers[0], self._hop.out, route.interfaces
        self._record("forward", route, f"chose {out}" if out and len(route.interfaces) > 1 else "")
        if self._table.is_dead(route):
            raise losses.dead_port(self._node, route.interfaces[0], self._table)
        if self._query.arrived_on is not None:
            self._check_forwarding(None)
            if outer.hop_limit <= 1:
                raise Dropped("hop-limit", "its hop limit ran out")
            if (source := ip_address(outer.source)).version == 6 and (source.is_link_local or source.is_unspecified):
                raise losses.bad_source(self._headers)
        if self._left is None and (stack := self._table.stack) is not None:
            size = self._packet.size + srv6.size_of(self._headers) - srv6.size_of(self._packet.headers)
            if size > (mtu := route.mtu or min(stack.mtus[interface] for interface in route.interfaces)):
                added = srv6.size_of(self._headers[:-1])
                share = f", of which encapsulation adds {added}" if added else ""
                raise Dropped("mtu", f"it is {size} bytes long{share}, and the MTU of {route.interfaces[0]} is {mtu}")
            losses.check_next_hop(self._lab, self._node, self._table, route, last, outer.destination)

    def _check_forwarding(self, table: int | None) -> None:
        version, stack = self._headers[0].version, self._table.stack
        if stack is None or version in stack.forwards or table == LOCAL_TABLE:
            return
        if self._node.kind != "host":
            sysctl = "net.ipv4.ip_forward" if version == 4 else "net.ipv6.conf.all.forwarding"
            raise Dropped("forwarding-off", f"it does not forward IPv{version}, since {sysctl} is 0")
        if table is None:
            raise losses.stranger(self._node, self._headers, self._table)

    def _why(self, route: TableRoute, address: str, by_rules: bool) -> str:
        """Why this route was taken, if a look at the main table would suggest another."""
        rivals = self._table.covering(address, route.table)
        if rivals and self._table.is_dead(rivals[0]) and not self._table.is_dead(route):
            return f"a backup, since {rivals[0].interfaces[0]} has no carrier"
        if by_rules and route.table not in (MAIN_TABLE, LOCAL_TABLE):
            return f"a rule or a VRF chose table {table_name(route.table)}"
        return ""

    def _record(self, behaviour: str, route: TableRoute | str, effect: str, psp: bool = False) -> None:
        if isinstance(route, TableRoute):
            self._hop.route = str(route)
        effect, self._remark = "; ".join(filter(None, (effect, self._remark))), ""
        self._hop.steps.append(RouteStep(behaviour, str(route), effect, self._headers[0].destination, psp))


def _addresses(header: TracedHeader) -> list[str]:
    return [header.destination, *header.segments]


def _course(headers: list[TracedHeader]) -> list[tuple[object, int | None]]:
    """What decides where a packet goes from here."""
    return [(ip_address(header.destination), header.segments_left) for header in headers]
