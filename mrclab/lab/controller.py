"""A node's controller: the privileged side of MRC, which shapes QPs from outside the applications that own them."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from mrclab.errors import BadInput
from mrclab.model.addresses import MAX_PLANES
from mrclab.model.algorithms import check_choice
from mrclab.model.configs import peer_config
from nic_agent.codec.routes import make_ev
from nic_agent.policies.choice import join_choice
from nic_agent.policies.ev import EvState
from nic_agent.policies.registry import REGISTRY
from nic_agent.transport.notices import NodeEvEvent
from nic_agent.verbs.client import Nic
from nic_agent.verbs.session import Session

if TYPE_CHECKING:
    from mrclab.lab.lab import Lab

_MAX_EV = 0xFFFF
_MAX_EVS = 2048
_TIMEOUT_RTTS = 2  # and, for probes in the data class, a full queue at each of three hops
_LOOKS_PER_RTT = 8


class CcProfile:
    """A congestion controller with its settings, for `Lab.connect`: `CcProfile("nscc", gamma=0.5)`."""

    def __init__(self, algorithm: str = "nscc", **settings: object) -> None:
        self._text = check_choice("congestion_control", join_choice(algorithm, settings))
        choice = REGISTRY.controller(self._text)
        self.algorithm = choice.algorithm.name
        self.settings: dict[str, Any] = dict(choice.values)  # all of them, defaults included
        self.additions = choice.additions

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"CcProfile({self._text!r})"


class EvProfile:
    """A set of EVs on one node. A change takes effect at once in every QP that uses it."""

    def __init__(self, nic: Nic, profile_id: int) -> None:
        self.host, self.id = nic.host, profile_id
        self._nic = nic

    def states(self) -> dict[int, EvState]:
        """Each EV's state: the worst, if the QPs that use the profile differ."""
        return self._nic.call(Session.ev_states, self.id)

    def deny(self, ev: int) -> None:
        self._nic.call(Session.deny_ev, self.id, _whole(ev, "an EV", _MAX_EV), True)

    def allow(self, ev: int) -> None:
        self._nic.call(Session.deny_ev, self.id, _whole(ev, "an EV", _MAX_EV), False)

    def replace(self, old: int, new: int) -> None:
        """In an explicit or a generated profile."""
        self._nic.call(Session.replace_ev, self.id, _whole(old, "an EV", _MAX_EV), _whole(new, "an EV", _MAX_EV))


class EvEvents(NamedTuple):
    events: list[NodeEvEvent]
    dropped: int  # how many older ones did not fit the node's queue


class Controller:
    """`Lab.controller` opens one. Its profiles last until it is closed, and after that in the QPs that use them."""

    def __init__(self, lab: "Lab", host: str) -> None:
        self._lab, self._nic = lab, lab.nic(host)
        self.host = self._nic.host

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._nic.close()

    def ev_profile(
        self,
        evs: Iterable[int] | None = None,
        *,
        planes: Iterable[int] | None = None,
        paths: Iterable[int] | None = None,
        count: int | None = None,
        min_active: int = 0,
    ) -> EvProfile:
        """Explicit, with `evs`; generated, as each of the numbered `paths` in each of `planes`; or else automatic.

        An automatic profile takes `count` of a peer's paths, and keeps the others as spares.
        """
        if sum(each is not None for each in (evs, paths, count)) > 1 or (planes is not None and paths is None):
            raise BadInput("an EV profile takes one of: evs; paths, with planes if not all; or count")
        if paths is not None:
            all_planes = range(len(self._lab.layout.host(self.host).ports))
            numbers = [_whole(number, "a path's number", 0xFF) for number in paths]
            chosen = [_whole(each, "a plane", MAX_PLANES - 1) for each in (all_planes if planes is None else planes)]
            evs = [make_ev(plane, number) for plane in chosen for number in numbers]
        listed = None if evs is None else list(dict.fromkeys(_whole(ev, "an EV", _MAX_EV) for ev in evs))
        size = self._lab.topology.evs if count is None else _whole(count, "the count of EVs", _MAX_EVS)
        if not (size := size if listed is None else len(listed)):
            raise BadInput("an EV profile needs at least one EV")
        least = _whole(min_active, f"min_active, in a profile of {size} EVs,", size)
        return EvProfile(self._nic, self._nic.call(Session.create_ev_profile, listed or [], size, least))

    def ev_events(self) -> EvEvents:
        """Empty the node's one queue: the EVs of any of its QPs that were retired, restored, denied or allowed."""
        events, dropped = self._nic.call(Session.take_ev_events)
        names = {host.address: host.name for host in self._lab.layout.hosts}
        return EvEvents([replace(event, peer=names[event.peer]) for event in events], dropped)

    def probe(self, host: str, evs: Iterable[int] | None = None, *, control: bool = True) -> dict[int, float | None]:
        """Send an EV probe to a host on each EV, by default on all, and wait. Return each round trip, or None.

        No QP is needed. Each answer comes back by the path of its probe. Without `control`, probes queue with data.
        """
        layout = self._lab.layout
        near, far = layout.host(self.host), layout.host(host)
        if near is far:
            raise BadInput(f"{near.name} cannot probe itself this way; choose another host, or use nic.probe")
        there = peer_config(layout, near, far)
        known = [*there.reach.by_ev]
        chosen = known if evs is None else list(dict.fromkeys(_whole(ev, "an EV", _MAX_EV) for ev in evs))
        if unknown := set(chosen) - set(known):
            raise BadInput(f"EV {min(unknown)} is no path from {near.name} to {far.name}; see 'mrclab paths'")
        if (agent := self._lab.instruments.agents().get(far.name)) and not agent.trouble:  # or no answer is the result
            with self._lab.nic(far.name) as nic:
                nic.call(Session.learn_route, peer_config(layout, far, near))
        ids = self._nic.call(Session.probe_peer, there, chosen, bool(control))
        rtt_s = max(there.reach.rtt_s, self._lab.topology.timer_rtt_s)
        give_up_s = self._lab.now() + _TIMEOUT_RTTS * rtt_s + (0 if control else 3 * there.reach.switch_queue_s)
        while None in (results := self._nic.call(Session.peer_probe_results, ids)) and self._lab.now() < give_up_s:
            self._lab.sleep(rtt_s / _LOOKS_PER_RTT)
        return dict(zip(chosen, results, strict=True))

    def set_port(self, port: int, enabled: bool) -> None:
        """A disabled port keeps its carrier but sends nothing, and the NIC tells its peers to stop using it."""
        self._nic.call(Session.enable_port, _whole(port, "a port", len(self.ports()) - 1), bool(enabled))

    def ports(self) -> list[bool]:
        """For each port, whether it is enabled and has carrier."""
        return self._nic.report().ports_up


def _whole(value: object, what: str, most: int) -> int:
    if not isinstance(value, Integral) or not 0 <= int(value) <= most:
        raise BadInput(f"{what} cannot be {value!r}; give a whole number up to {most}")
    return int(value)
