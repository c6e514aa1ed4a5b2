"""[PyTorch](programs.md#pytorch) makes three all-reduces of 16 MiB on four hosts of the default fabric. The spines'
counters show that its bytes really cross the fabric: what they carry beyond the payload is headers and
acknowledgements. It needs two idle cores. On a slower machine, give it a factor by which to slow the fabric.
"""

import os
import statistics
import sys
import time

from benchmarks.harness import report
from mrclab import Lab
from mrclab.gauges.overload import OverloadGauge
from mrclab.model.topology_file import load_topology
from mrclab.programs.ranks import run_ranks

HOSTS = ("h0", "h2", "h4", "h6")  # of the default fabric, each under another leaf
SIZE, ROUNDS = 16 << 20, 3
BUS_FACTOR = 2 * (len(HOSTS) - 1) / len(HOSTS)


def be_rank() -> None:
    import torch
    import torch.distributed as dist

    import mrclab.torch  # noqa: F401

    dist.init_process_group("mrc")
    for _ in range(ROUNDS):
        values = torch.ones(SIZE // 4)
        dist.barrier()
        started = time.monotonic()
        dist.all_reduce(values)
        print(time.monotonic() - started)
        assert bool((values == len(HOSTS)).all())
    dist.destroy_process_group()


def measure(slowdown: float) -> None:
    times_s: dict[int, list[float]] = {rank: [] for rank in range(len(HOSTS))}
    with Lab.up(load_topology("default").slowed(slowdown), private=True) as lab:

        def forwarded_bytes() -> int:
            counters = lab.instruments.port_counters()
            return sum(counters[port.id].tx_bytes for port in lab.layout.ports if port.node.kind == "spine")

        before, gauge = forwarded_bytes(), OverloadGauge(lab)
        exits = run_ranks(
            lab,
            HOSTS,
            [sys.executable, "-m", "benchmarks.torch_allreduce"],
            lambda line: print(line.text.decode()) if line.is_error else times_s[line.rank].append(float(line.text)),
        )
        assert not any(each.status for each in exits)
        reasons = gauge.read().reasons
        carried = (forwarded_bytes() - before) / (ROUNDS * len(HOSTS) * BUS_FACTOR * SIZE)
    slowest_s = [max(each) for each in zip(*times_s.values(), strict=True)]
    shares = [SIZE * 8 * BUS_FACTOR / seconds / (lab.topology.line_rate_bps or 1) for seconds in slowest_s]
    median = statistics.median(shares)
    measured = f"{median:.1%} of line rate ({min(shares):.1%} to {max(shares):.1%})"
    report("Bus bandwidth, by the slowest rank", measured, "80%", median >= 0.8)
    report("Bytes through the spines", f"{carried:.1%} of the ring's payload", "103.4% with headers", carried > 1)
    report("The machine", "; ".join(reasons) or "kept up")


if __name__ == "__main__":
    be_rank() if "RANK" in os.environ else measure(float(sys.argv[1]) if sys.argv[1:] else 1)
