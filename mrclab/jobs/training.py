"""A job or a trace on the hosts that it was given: the plain data from which an engine gets its graph."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from mrclab.jobs.gpus import Gpu
from mrclab.jobs.job import Job
from mrclab.jobs.trace import Trace
from mrclab.model.layout import layout_of
from mrclab.model.topology import Topology
from mrclab.results.job_series import JobSeries

if TYPE_CHECKING:  # they import numpy
    from mrclab.jobs.graph import Graph
    from mrclab.jobs.step import Step


class Recovery(NamedTuple):
    """How a job lives through failures."""

    checkpoint_every_s: float  # from the end of one to the start of the next. Infinite if it has none
    checkpoint_s: float
    restart_s: float
    timeout_s: float  # it fails if it has stood still for so long


@dataclass(frozen=True, kw_only=True)
class Training:
    work: Job | Trace
    gpu: Gpu
    hosts: tuple[int, ...]  # by rank
    iterations: int | None
    shrink: float
    seed: int
    recovery: Recovery | None = None
    pins: tuple[int, ...] = ()

    def graph(self, topology: Topology) -> "Graph":
        return _graph(self.work, self.gpu, self.hosts, topology, self.shrink)

    def series(self, topology: Topology, slowest: "Step | None") -> JobSeries:
        work, graph, time_scale = self.work, self.graph(topology), (topology.slow_motion or 1) / self.shrink
        return JobSeries(
            summary=work.summary,
            gpus=work.gpus,
            lanes=len(graph.lanes),
            lane_word="stage" if isinstance(work, Job) else "rank",
            shrink=self.shrink,
            ideal_s=work.ideal_s * time_scale if isinstance(work, Job) else None,
            fabric_bytes=graph.fabric_bytes,
            scale_up_bytes=dict(graph.scale_up_bytes),
            timeline=slowest.timeline() if slowest else None,
            pace=slowest.pace(layout_of(topology).shape.host_names) if slowest else None,
        )


@lru_cache(maxsize=8)
def _graph(work: Job | Trace, gpu: Gpu, hosts: tuple[int, ...], topology: Topology, shrink: float) -> "Graph":
    from mrclab.jobs.job_graph import job_graph
    from mrclab.jobs.trace_graph import trace_graph

    if isinstance(work, Job):
        return job_graph(work, hosts, topology, shrink)
    return trace_graph(work, gpu, hosts, topology, shrink)
