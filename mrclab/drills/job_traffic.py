"""The entries `job` and `chakra`: which GPUs they get, and for how long they train."""

import math
import random
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from mrclab.drills.job_keys import GPU, USUAL_GPU, GpuKeys, JobKeys
from mrclab.drills.plan import Load
from mrclab.drills.scope import DrillEntry, Scope, file_path, time_text, words
from mrclab.drills.traffic_entry import Traffic
from mrclab.errors import BadInput
from mrclab.jobs.gpus import Gpu
from mrclab.jobs.job import Job
from mrclab.jobs.placement import place
from mrclab.jobs.trace import Trace, checked_groups, read_trace
from mrclab.jobs.training import Recovery, Training
from mrclab.reading.documents import read_json
from mrclab.reading.fields import Parsed, choice, count
from mrclab.units import counted, split_quantity

_MAX_GROUPS_BYTES = 16 << 20
_MAX_CHECKPOINTS = 2_000_000


def _shrink(value: str) -> float:
    number, unit = split_quantity(value, "a factor", "1000")
    if unit.lower() not in ("", "x", "×") or not 1 <= number <= 1e12:
        raise BadInput(f"'{value}' is not a factor of 1 or more; write it like 1000")
    return number


@dataclass(frozen=True, kw_only=True)
class CheckpointKeys(DrillEntry):
    """The job stands still while it writes one."""

    every: Annotated[str, time_text("how long it trains between two")]
    takes: Annotated[str, time_text("how long one takes")] = "0s"


@dataclass(frozen=True, kw_only=True)
class TrainingEntry(Traffic):
    hosts: Annotated[tuple[str, ...], words("the GPUs that it may take, in order, like [h0-h63, h128]")] = ("all",)
    placement: Annotated[
        str, choice("packed", "scattered", meaning="the first servers that are free, or servers drawn from the seed")
    ] = "packed"
    iterations: Annotated[int | None, count(1, 10**9, "how many steps; by default it goes on until the end")] = None
    shrink: Annotated[float, Parsed(_shrink, "what to divide its sizes and times by", ("number", "string"))] = 1
    checkpoint: CheckpointKeys | None = None
    restart: Annotated[str | None, time_text("from a failure until it trains again; with checkpoint, 10min")] = None
    timeout: Annotated[str, time_text("with either of those: how long it may stand still before it fails")] = "10min"

    def recovery(self, scope: Scope) -> Recovery | None:
        """With `iterations` it plays only a few steps, and needs none."""
        if self.iterations or not (self.checkpoint or self.restart):
            return None
        if scope.layout.topology.slow_motion != scope.slowdown or self.shrink != 1:
            key = "checkpoint" if self.checkpoint else "restart"
            raise scope.error(f"{key} needs real times: a link_rate like 100gbit, and no shrink", key)
        every_s, takes_s = math.inf, 0.0
        if self.checkpoint:
            every_s = scope.length(self.checkpoint.every, "checkpoint", "every")
            takes_s = scope.seconds(self.checkpoint.takes, "checkpoint", "takes")
        if (count := scope.duration_s / (every_s + takes_s)) > _MAX_CHECKPOINTS:
            raise scope.error(f"that is {count:,.0f} checkpoints, and the limit is {_MAX_CHECKPOINTS:,}", "checkpoint")
        restart_s = scope.seconds(self.restart or "10min", "restart")
        return Recovery(every_s, takes_s, restart_s, scope.length(self.timeout, "timeout"))

    def training(self, scope: Scope, rng: random.Random, work: Job | Trace, gpu: Gpu) -> Training:
        topology, names = scope.layout.topology, scope.layout.shape.host_names
        if topology.link_rate_bps is None:
            raise scope.error("unlimited links have no time scale for a job's compute; set link_rate", self.key)
        if self.pin:
            raise scope.error("a job's pairs of hosts have no path in common; leave pin out", "pin")
        numbers = {name: number for number, name in enumerate(names)}
        allowed = [numbers[name] for name in scope.hosts(self.hosts, "hosts")]
        if len(free := [host for host in allowed if host not in scope.taken]) < work.gpus:
            needs = f"tp {work.tp} × cp {work.cp} × pp {work.pp} × dp {work.dp:,} = " if isinstance(work, Job) else ""
            has = f"{'the fabric has' if len(allowed) == len(names) else 'hosts lists'} {len(allowed):,}"
            taken = f", of which earlier jobs have {len(allowed) - len(free):,}" * (len(free) < len(allowed))
            raise scope.error(f"this job needs {needs}{counted(work.gpus, 'GPU')}, and {has}{taken}", "hosts")
        seed, together = rng.getrandbits(32), work.tp if isinstance(work, Job) else 1
        hosts = place(topology, free, work.gpus, together, rng if self.placement == "scattered" else None)
        scope.taken.update(hosts)
        load = Training(
            work=work,
            gpu=gpu,
            hosts=tuple(hosts),
            iterations=self.iterations,
            shrink=self.shrink,
            seed=seed,
            recovery=self.recovery(scope),
        )
        with scope.blaming(self.key):
            load.graph(topology)  # which has limits of its own
        return load


@dataclass(frozen=True, kw_only=True)
class TrainingJob(TrainingEntry):
    """A model that is trained with tensor, context, pipeline, data and expert parallelism."""

    key = "job"
    job: JobKeys

    def plan(self, scope: Scope, rng: random.Random) -> Load:
        job = self.job.job(scope.inside("job"))
        return self.training(scope, rng, job, job.gpu)


@dataclass(frozen=True, kw_only=True)
class ChakraTrace(TrainingEntry):
    """A Chakra execution trace, which is one step."""

    key = "chakra"
    chakra: Annotated[Path, file_path("the path of the files PREFIX.RANK.et up to the rank, from the drill's folder")]
    groups: Annotated[Path | None, file_path("the path of a JSON file with the ranks of each group")] = None
    ranks: Annotated[int | None, count(1, 1 << 20, "for a trace of one rank: how many do the same")] = None
    gpu: Annotated[GpuKeys, GPU] = USUAL_GPU
    iterations: Annotated[int | None, count(1, 10**9, "how many times to play it; by default once")] = None

    def plan(self, scope: Scope, rng: random.Random) -> Load:
        with scope.blaming("groups"):
            groups = checked_groups(read_json(scope.folder / self.groups, _MAX_GROUPS_BYTES)) if self.groups else {}
        with scope.blaming("chakra"):
            trace = read_trace(scope.folder / self.chakra, groups, self.ranks)
        entry = self if self.checkpoint or self.restart else replace(self, iterations=self.iterations or 1)
        return entry.training(scope, rng, trace, self.gpu.gpu())
