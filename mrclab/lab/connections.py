"""Makes QPs with the settings that a topology gives them, and connects each to another's endpoint."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, TypedDict

from mrclab.errors import BadInput, suggest
from mrclab.lab.controller import CcProfile, EvProfile
from mrclab.model.algorithms import ALGORITHM_KEYS, check_choice, check_for_roce
from mrclab.model.configs import qp_config
from mrclab.model.graph import Node
from mrclab.model.layout import Layout
from mrclab.model.paths import paths_between
from mrclab.model.topology import QP_KEYS, Topology
from nic_agent.config import PeerConfig, QpConfig
from nic_agent.policies.choice import split_choice
from nic_agent.policies.registry import REGISTRY
from nic_agent.verbs.client import Nic, QueuePair
from nic_agent.verbs.records import QpEndpoint
from nic_agent.verbs.reports import PathReport
from nic_agent.verbs.session import Session

TRANSPORTS = ("mrc", "roce")


class QpOptions(TypedDict, total=False):
    """What may be chosen for one QP. The rest comes from the topology."""

    transport: str
    evs: int | None
    pinned_evs: Iterable[int]
    ev_profile: EvProfile | None
    congestion_control: str | CcProfile | None
    path_selection: str | None
    settings: Mapping[str, object] | None  # keys of a topology
    first_psn: int | None


_OPTIONS = frozenset(QpOptions.__annotations__)


def check_transport(transport: str) -> str:
    if transport not in TRANSPORTS:
        raise BadInput(f"unknown transport '{transport}'; {suggest(transport, TRANSPORTS)}")
    return transport


def with_qp_settings(topology: Topology, settings: Mapping[str, object] | None) -> Topology:
    """The topology as one QP sees it. The switches stay as they were built."""
    if not settings:
        return topology
    from mrclab.model.topology_file import load_topology

    for key in settings:
        if str(key).partition(".")[0] not in QP_KEYS:
            raise BadInput(f"'{key}' is not a setting of one QP; {suggest(str(key), QP_KEYS)}")
    return replace(load_topology(topology, settings), resend_reserve=topology.reserves_for_resends)


class QpMaker:
    """Makes the QPs of one lab. Most have no options, and what those are given is worked out once."""

    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._plain: dict[str, tuple[QpConfig, list[str]]] = {}  # by transport

    def create(self, nic: Nic, options: QpOptions) -> QueuePair:
        if not isinstance(nic, Nic):
            raise BadInput("a QP is made on a context, as in lab.create_qp(lab.nic('h0'))")
        for key in options.keys() - _OPTIONS:
            raise BadInput(f"a QP has no option '{key}'; {suggest(key, QpOptions.__annotations__)}")
        transport = check_transport(options.get("transport", "mrc"))
        if len(options) > ("transport" in options):
            config, algorithms = self._plan(nic, transport, options)
        elif (known := self._plain.get(transport)) is not None:
            config, algorithms = known
        else:
            config, algorithms = self._plain[transport] = self._plan(nic, transport, options)
        for name in algorithms:
            if (plugin := REGISTRY.plugin_of(name)) is not None:  # the NIC may be in another process
                nic.call(Session.load_plugin, name, plugin)
        return nic.create_qp(config)

    def _plan(self, nic: Nic, transport: str, options: QpOptions) -> tuple[QpConfig, list[str]]:
        """With the names of its algorithms."""
        topology, pinned_evs = self._topology, tuple(options.get("pinned_evs", ()))
        evs, profile, first_psn = options.get("evs"), options.get("ev_profile"), options.get("first_psn")
        settings = options.get("settings")
        choices = {key: str(text) for key in ALGORITHM_KEYS if (text := options.get(key))}
        if evs is not None and evs < 1:
            raise BadInput(f"an EV set cannot have {evs} EVs; give 1 or more")
        if transport == "roce" and any((pinned_evs, evs, profile, settings, "path_selection" in choices)):
            raise BadInput("RoCE has one path a QP; EVs, pins, path selection and QP settings are MRC's")
        if transport == "roce" and choices:
            check_for_roce(choices["congestion_control"])
        if profile is not None and (getattr(profile, "host", None) != nic.host or pinned_evs or evs):
            raise BadInput(f"an EV profile must come from {nic.host}'s controller, and replaces evs and pinned_evs")
        for ev in pinned_evs:
            if not isinstance(ev, Integral):
                raise BadInput(f"EV {ev} is no path from {nic.host}; see 'mrclab paths'")
        given: dict[str, Any] = {key: check_choice(key, text) for key, text in choices.items()}
        given |= {"evs": int(evs)} if evs else {}
        given |= {"ev_profile": profile.id} if profile else {}
        given |= {"pinned_evs": tuple(map(int, pinned_evs))} if pinned_evs else {}
        given |= {} if first_psn is None else {"first_psn": int(first_psn)}
        config = qp_config(with_qp_settings(topology, settings), transport)
        config = replace(config, **given) if given else config
        return config, [split_choice(getattr(config, key))[0] for key in ALGORITHM_KEYS]


def connect_qp(qp: QueuePair, endpoint: QpEndpoint, way: PeerConfig, seed: int | None) -> None:
    """`way` leads from the QP's host to the endpoint's."""
    host = qp.context.host
    if endpoint.transport != qp.config.transport:
        raise BadInput(f"{host}'s QP is for {qp.config.transport}, but {endpoint.host}'s is for {endpoint.transport}")
    for ev in qp.config.pinned_evs:
        if ev not in way.reach.by_ev:
            raise BadInput(f"EV {ev} is no path from {host} to {endpoint.host}; see 'mrclab paths'")
    qp.connect(way, endpoint.qpn, endpoint.first_psn, seed, endpoint.capabilities)


def describe_paths(
    layout: Layout, source: Node, destination: Node, reports: Iterable[PathReport]
) -> list[dict[str, Any]]:
    """What a NIC reports of each EV, with the route that the EV stands for."""
    planned = {path.ev: path for path in paths_between(layout, source, destination)}
    steered = layout.topology.routing == "srv6"
    unknown = "any spine" if layout.topology.is_leaf_spine else "any way"
    return [
        report._asdict()
        | {
            "plane": (path := planned[report.ev]).plane,
            "spine": path.spine,  #: the number of its first spine. None if there is none, and where switches hash
            #: the destination address that steers packets along it. None where switches hash
            "address": path.segments[0] if steered else None,
            "segments": path.segments if steered else [],  #: that address, and then any that go into an SRH
            "route": path.route(unknown),  #: the nodes along it, hosts included
            "delay_s": path.delay_s,  #: the delay of its links, one way
        }
        for report in reports
    ]
