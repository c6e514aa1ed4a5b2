"""Starts a distributed program: one process in each host, with the variables that launchers like torchrun set."""

from collections.abc import Callable, Sequence

from mrclab.engines.engine import OutputLine, RankExit
from mrclab.engines.names import node_environment
from mrclab.errors import BadInput
from mrclab.lab import Lab
from mrclab.lab.connections import check_transport
from mrclab.workloads.stream import MAX_QPS

GRACE_S = 3.0


def run_ranks(
    lab: Lab,
    hosts: Sequence[str],
    command: Sequence[str],
    on_line: Callable[[OutputLine], None],
    *,
    transport: str = "mrc",
    qps: int = 1,
    grace_s: float = GRACE_S,
) -> list[RankExit]:
    """Return how each ended, in order of time. However this ends, none of their processes is left."""
    nodes = [lab.layout.host(host) for host in hosts]
    names = [node.name for node in nodes]
    if twice := [name for name in names if names.count(name) > 1]:
        raise BadInput(f"{twice[0]} is listed twice; a host has one rank")
    if not 1 <= qps <= MAX_QPS:
        raise BadInput(f"a pair of ranks cannot use {qps} QPs; give 1 to {MAX_QPS}")
    linux = lab.linux("a program in each host")
    shared = {
        "WORLD_SIZE": str(len(nodes)),
        "LOCAL_RANK": "0",
        "LOCAL_WORLD_SIZE": "1",
        "MASTER_ADDR": names[0],
        "MASTER_PORT": str(linux.free_port(nodes[0])),
        "MRCLAB_HOSTS": ",".join(names),
        "MRCLAB_TRANSPORT": check_transport(transport),
        "MRCLAB_QPS": str(qps),
    }
    defaults = {"PYTHONUNBUFFERED": "1", "OMP_NUM_THREADS": "1"}  # the ranks share one machine's cores with the NICs
    with linux.job(on_line) as job:
        for rank, node in enumerate(nodes):
            own = dict.fromkeys(("RANK", "NODE_RANK", "GROUP_RANK"), str(rank))
            job.start(node, command, defaults | node_environment(lab.name, node.name) | shared | own)
        job.wait(grace_s)
    return job.exits
