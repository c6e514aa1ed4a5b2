"""Turns a job into the graph of one step. Each stage of the pipeline is a lane."""

from collections import deque
from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from mrclab.jobs import collectives, compute
from mrclab.jobs.builder import Builder, Channel
from mrclab.jobs.graph import Graph, Hosts
from mrclab.jobs.job import ELEMENT_BYTES, KINDS, Job, Pass
from mrclab.model.topology import Topology

BUCKETS = 4  # in which a stage gathers its weights and sums its gradients, so that it can compute meanwhile
_GROUPS = {"tp": ("tp",), "cp": ("cp",), "ep": ("ep",), "dp": ("dp", "ep", "cp"), "experts": ("dp", "cp")}


def job_graph(job: Job, hosts: Sequence[int], topology: Topology, shrink: float = 1) -> Graph:
    degrees = {kind: getattr(job, kind) for kind in KINDS} | {"dp": job.dp // job.ep}
    axes = job.order[::-1]
    grid = np.array(hosts).reshape([degrees[kind] for kind in axes])
    grid = grid.transpose([axes.index(kind) for kind in ("pp", *_Stage.AXES)])
    builder = Builder([each.ravel() for each in grid], topology, job.gpu.scale_up_rate_bps, shrink)
    arrivals: dict[Pass, int] = {}  # the task that brings each pass its input
    stages = [_Stage(job, builder, number, grid[number], arrivals) for number in range(job.pp)]
    while [stage for stage in stages if stage.go_on()]:
        pass
    for stage in stages:
        stage.finish()
    return builder.graph


class _Stage:
    AXES = ("dp", "ep", "cp", "tp")

    def __init__(self, job: Job, builder: Builder, number: int, grid: Hosts, arrivals: dict[Pass, int]) -> None:
        self._job, self._builder, self._number, self._grid, self._arrivals = job, builder, number, grid, arrivals
        self._passes, self._send = deque(job.passes(number)), partial(builder.send, lane=number)
        self._last: list[int] = []  # what its next piece of compute waits for,
        self._before_last: list[int] = []  # and what the one before that did
        self._sums: list[int] = []  # of gradients
        self._channel, self._link = cache(self._open), cache(self._open_link)
        self._seconds = cache(partial(compute.pass_s, job))

    def go_on(self) -> bool:
        """Add the passes whose inputs are in the graph by now. True if there were any."""
        before, passes = len(self._passes), self._passes
        while passes and (self._starts_here(passes[0]) or passes[0] in self._arrivals):
            self._add_pass(passes.popleft())
        return len(passes) < before

    def finish(self) -> None:
        assert not self._passes, "the schedule has no deadlock"
        seconds = compute.optimizer_s(self._job, self._number)
        self._builder.compute(self._number, [*self._last, *self._sums], seconds, "optimizer")

    def _starts_here(self, each: Pass) -> bool:
        return each.chunk == (0 if each.is_forward else len(self._job.chunks) - 1)

    def _add_pass(self, each: Pass) -> None:
        job, (chunk, microbatch, is_forward) = self._job, each
        is_full, has_copies = job.sharding == "full", job.dp * job.cp > 1
        gathers = has_copies and (is_full or (job.sharding != "none" and is_forward and not microbatch))
        sums = has_copies and not is_forward and (is_full or microbatch == job.microbatches - 1)
        layers, needs = job.chunks[chunk], [] if self._starts_here(each) else [self._arrivals.pop(each)]
        count = max(1, min(len(layers), -(-BUCKETS // job.interleave))) if gathers or sums else 1
        for bucket in range(count) if is_forward else reversed(range(count)):
            if gathers:  # with overlap, while the piece before is computed; a whole step's are fetched at its start
                early = self._before_last if is_full else []
                needs += self._share(chunk, early if "dp" in job.overlap else self._last, ELEMENT_BYTES / count, 1)
            part = layers[bucket * len(layers) // count : (bucket + 1) * len(layers) // count]
            self._add_layers(part, chunk == len(job.chunks) - 1 and bucket == count - 1, is_forward, needs)
            needs = []
            if sums and "dp" in job.overlap:
                self._sum(chunk, 1 / count)
        if 0 <= (onward := chunk + (1 if is_forward else -1)) < len(job.chunks):
            size, link = job.tokens * job.model.hidden * ELEMENT_BYTES / job.tp, self._link(onward % job.pp)
            self._arrivals[each._replace(chunk=onward)] = sent = self._send(
                "pp", after=self._last, channel=link, size=size
            )
            self._last = self._last if "pp" in job.overlap else [sent]
        if sums and "dp" not in job.overlap:
            self._last = self._sum(chunk, 1)

    def _add_layers(self, layers: range, has_output: bool, is_forward: bool, needs: list[int]) -> None:
        """The collectives of all these layers count as one task of each kind."""
        job, model, start = self._job, self._job.model, [*self._last, *needs]
        seconds, label = self._seconds(layers, has_output, is_forward), "forward" if is_forward else "backward"
        serial, beside = self._builder.compute(self._number, start, seconds, label), []
        runs = 1 + (not is_forward and job.recompute == "full")
        activations, with_experts = job.tokens * model.hidden * ELEMENT_BYTES, sum(map(model.has_experts, layers))
        for kind, size, times in (
            ("tp", activations, 4 * runs * len(layers)),  # two all-reduces a layer, of two laps each
            (
                "cp",
                job.cp * job.tokens * model.kv_width * ELEMENT_BYTES / job.tp,
                (1 if is_forward else 2) * len(layers),
            ),
            ("ep", activations * model.active_experts / job.tp, 2 * runs * with_experts),
        ):
            if times and getattr(job, kind) > 1:
                channel = self._channel(kind)
                crossing = self._crossing(channel) if kind == "ep" else 1
                send = partial(self._send, kind, channel=channel, size=size, times=times, crossing=crossing)
                if kind in job.overlap:
                    beside.append(send(after=start))
                else:
                    serial = send(after=[serial])
        self._before_last, self._last = start, [serial, *beside]

    def _crossing(self, channel: Channel) -> float:
        """A token goes to a server once, however many of its experts are there."""
        if not channel.fabric:
            return 1
        model = self._job.model
        servers = max(1.0, model.expert_reach / channel.fabric)  # that the router may choose among
        return float(servers * (1 - (1 - 1 / servers) ** model.active_experts) / model.active_experts)

    def _sum(self, chunk: int, share: float) -> list[int]:
        job = self._job
        added = self._share(chunk, self._last, job.gradient_bytes * share, 2 if job.sharding == "none" else 1)
        self._sums += added
        return added or self._last

    def _share(self, chunk: int, after: list[int], parameter_bytes: float, laps: int) -> list[int]:
        """Among the GPUs that have the same parameters. Fewer have the same experts."""
        job, (common, experts) = self._job, self._job.parameters(chunk)
        parts = (
            {"dp": common + experts} if job.ep == 1 else {"dp": common, "experts": experts * (job.dp * job.cp > job.ep)}
        )
        return [
            self._send("dp", after=after, channel=self._channel(group), size=count * parameter_bytes, times=laps)
            for group, count in parts.items()
            if count
        ]

    def _open(self, group: str) -> Channel:
        axes = [self.AXES.index(kind) for kind in _GROUPS[group]]
        members = np.moveaxis(self._grid, axes, range(-len(axes), 0))
        groups = members.reshape(-1, np.prod(members.shape[-len(axes) :]))
        spread = collectives.all_to_all if group == "ep" else collectives.ring
        return self._builder.channel(spread(groups, self._builder.servers))

    def _open_link(self, stage: int) -> Channel:
        lanes = self._builder.graph.lanes
        return self._builder.channel(collectives.sends(lanes[self._number], lanes[stage], self._builder.servers))
