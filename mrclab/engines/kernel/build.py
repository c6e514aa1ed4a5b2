"""Builds a lab."""

import os
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress

from mrclab.engines.kernel import agents, pauser, processes, teardown, trials
from mrclab.engines.kernel.folder import lab_names, require_root
from mrclab.engines.kernel.namespaces import Namespaces, scratch_namespace
from mrclab.engines.kernel.state import LabState, Store
from mrclab.engines.kernel.wiring import KernelRefused, Wiring
from mrclab.errors import BadInput, Unsupported
from mrclab.model.faults import Fault
from mrclab.model.layout import Layout, layout_of
from mrclab.model.topology import Topology
from nic_agent.policies.registry import REGISTRY
from switch_agent import tunables
from switch_agent.config import SwitchError
from switch_agent.datapath import Datapath

MAX_LINKS = 8192


def check_possible(topology: Topology, faults: Iterable[Fault] = ()) -> None:
    """Raise if this machine cannot build the fabric, or inject one of the faults."""
    if topology.link_count > MAX_LINKS:
        raise BadInput(
            f"this fabric has {topology.link_count:,} links, and a lab in the kernel holds {MAX_LINKS:,} at most; "
            "drills can run it with --engine virtual, and 'mrclab plan' sizes large fabrics without building them"
        )
    if topology.pfc and (nodes := len(layout_of(topology).nodes)) > pauser.MAX_NODES:
        raise BadInput(
            f"PFC in the kernel serves {pauser.MAX_NODES} nodes at most, not {nodes:,}; use --engine virtual"
        )
    require_root()
    if topology.routing == "bgp":
        from mrclab.engines.kernel import bgp

        bgp.check_possible(topology)
    if any(fault.kind == "delay" for fault in faults) and (failure := trials.failure_of(trials.try_delay)):
        raise Unsupported(
            f"a delay needs netem, which this kernel lacks ({failure}); "
            "install your kernel's extra modules, or run the lab under 'mrclab vm'"
        )


def build(
    name: str, topology: Topology, dataplane: str, private: bool = False, adopt: Mapping[str, int] | None = None
) -> None:
    """Leaves a lab that is ready, or nothing.

    A `private` lab belongs to this process: if that dies, the next `down` removes the lab. `adopt` gives, for every
    node, a process whose namespace is to be the node's, with the model's cables already in it.
    """
    check_possible(topology)
    state = LabState(os.urandom(8).hex(), topology, trials.choose_dataplane(dataplane))
    if private:
        state.owner = processes.myself()
        teardown.remove_orphans()
    else:
        _refuse_inside_a_node()
    store = Store(name)
    with store.locked(create=True):
        existing = None if store.replaceable.exists() else store.load()
        if existing is not None and existing.ready and not teardown.is_orphan(existing.owner):
            raise BadInput(f"the lab '{name}' is already up; take it down first, or choose another --name")
        try:
            teardown.empty(store)  # what a killed `up` or `down` has left
            store.save(state)
            store.save_plugins(REGISTRY.files())
            _build(store, state, adopt)
        except BaseException as error:
            teardown.remove_locked(store)
            if isinstance(error, SwitchError | KernelRefused | OSError):
                raise Unsupported(f"cannot build the lab: {error}; 'mrclab doctor' may name the fix") from None
            raise


def _refuse_inside_a_node() -> None:
    """A node's shell has mounts of its own, so nothing outside it would see the new lab's namespaces."""
    here = os.readlink("/proc/thread-self/ns/net")
    for name in lab_names():
        with suppress(OSError):  # it is being taken down
            if here in Namespaces(name, Store(name).folder).identities():
                raise BadInput(f"this command runs inside a node of the lab '{name}'; leave that shell to build a lab")


def _build(store: Store, state: LabState, adopt: Mapping[str, int] | None) -> None:
    layout = Layout(state.topology)
    namespaces = Namespaces(store.name, store.folder)
    namespaces.prepare(layout.nodes)
    for node in layout.nodes.values():
        if adopt is not None:
            namespaces.pin(node.name, adopt[node.name])
            continue
        with scratch_namespace():
            namespaces.pin(node.name)
            tunables.apply_sysctls(forwarding=node.kind != "host")
    names = "".join(f"{layout.address(host)} {host.name}\n" for host in layout.hosts)
    if state.topology.numbered:  # so that traceroute names the switches
        names += "".join(f"{switch.loopback} {switch.name}\n" for switch in layout.switches)
        names += "".join(f"{port.address} {port.node.name}.{port.interface}\n" for port in layout.ports)
    store.hosts_file.write_text(f"127.0.0.1 localhost\n::1 localhost\n{names}")
    store.hosts_file.chmod(0o644)

    with closing(Datapath.load(len(layout.ports))) as datapath:
        state.bpf_ids = datapath.ids()
        for worker in agents.start_workers(layout, store, namespaces, datapath):  # they start up meanwhile
            state.workers.append(worker)
            store.save(state)
        Wiring(layout, namespaces, datapath, state.dataplane).build(cabled=adopt is not None)
        if state.topology.pfc:
            state.workers.append(pauser.start_pauser(layout, store, namespaces, datapath))
            store.save(state)
    agents.wait_until_ready(layout, store, state)
    if state.topology.routing == "bgp":
        from mrclab.engines.kernel.bgp import Routers

        Routers(layout, namespaces, store.folder).start()
    state.ready = True
    store.save(state)
