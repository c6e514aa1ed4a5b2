"""Runs the shipped DDP script on a healthy fabric, then through three faults on MRC and on RoCE.

All that is recorded comes from the script's own output and its ranks' exit statuses.
"""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import NamedTuple

from mrclab.engines.choice import check_engine
from mrclab.engines.engine import OutputLine
from mrclab.errors import BadInput, Unsupported
from mrclab.gauges.overload import LoadSample, OverloadGauge
from mrclab.lab import ActiveFault, Lab
from mrclab.model.designs import parse_design
from mrclab.model.topology import Topology
from mrclab.model.topology_file import load_topology
from mrclab.programs.ranks import run_ranks
from mrclab.programs.torch_release import torch_obstacle
from mrclab.reading.shipped import data_folder
from mrclab.reports.training import FaultSpan, TrainingRun, TrainingStep

FABRIC = {"planes": 4, "leaves": 2, "spines": 2, "hosts_per_leaf": 2, "link_rate": "20mbit"}
HOSTS = ("h0", "h2", "h1", "h3")  # so that every hop of the ring crosses a spine
MIN_STEPS = 8
_STEP = re.compile(r"step (\d+) loss (\S+) seconds (\S+)")
_WEIGHTS = re.compile(r"weights (\w+)")
_CAUSE = re.compile(r"\w+ failed in rank .*")


class _Mishap(NamedTuple):
    share: float  # of the steps, after which it begins
    label: str
    kind: str
    target: str
    value: str | None = None
    duration: str | None = None


# The first two end before a RoCE QP runs out of retries, so that its job lives to meet the third.
_MISHAPS = (
    _Mishap(0.2, "silent spine", "blackhole", "p0-spine0", duration="30rtt"),
    _Mishap(0.45, "flapping link", "flap", "p0-leaf0:spine1", "6rtt/6rtt", "30rtt"),
    _Mishap(0.7, "NIC port down", "down", "h3:p0"),
)


def train_through_faults(steps: int, slowdown: float, note: Callable[[str], None]) -> Iterator[TrainingRun]:
    """Check that they can be made, and return the runs: the healthy one first. Each has a private lab.

    `note` is told of the progress.
    """
    if steps < MIN_STEPS:
        raise BadInput(f"{steps} steps leave no room for three faults; give {MIN_STEPS} or more")
    topology = load_topology(FABRIC).slowed(slowdown)
    if obstacle := torch_obstacle():
        raise Unsupported(f"the training {obstacle}")
    check_engine("kernel", topology, needs_linux="a program in each host")
    plans = (
        ("MRC, no faults", topology, "mrc", ()),
        ("MRC", topology, "mrc", _MISHAPS),
        ("RoCE", parse_design("roce").fabric(topology), "roce", _MISHAPS),
    )
    return (_train(name, fabric, transport, steps, mishaps, note) for name, fabric, transport, mishaps in plans)


def _train(
    name: str, topology: Topology, transport: str, steps: int, mishaps: tuple[_Mishap, ...], note: Callable[[str], None]
) -> TrainingRun:
    run, faults, errors = TrainingRun(name, transport), list[tuple[str, ActiveFault]](), list[OutputLine]()
    started_s, loads = 0.0, list[LoadSample]()  # once the ranks have started, which takes much CPU

    def on_line(line: OutputLine) -> None:
        nonlocal started_s
        text = line.text.decode(errors="replace")
        if match := _STEP.fullmatch(text):
            number, loss, seconds = int(match[1]), float(match[2]), float(match[3])
            started_s = started_s or lab.now() - seconds
            run.ended_s = lab.now() - started_s
            run.steps.append(TrainingStep(number, run.ended_s, seconds, loss))
            if not loads:
                loads.append(gauge.mark())
            for each in (each for each in mishaps if number == round(each.share * steps)):
                fault = lab.fault(each.kind, each.target, each.value, duration_s=each.duration, wait=False)
                faults.append((each.label, healing.enter_context(fault)))
                note(f"  after step {number}: {each.label}, {each.target}")
        elif match := _WEIGHTS.fullmatch(text):
            run.weights[line.host] = match[1]
        elif line.is_error and text:
            errors.append(line)
            # Ranks that only see a neighbour leave may be the first to say so.
            if (match := _CAUSE.search(text)) and "the QP from" not in (run.error or ""):
                run.error, run.ended_s = match[0], lab.now() - started_s if started_s else 0.0

    note(f"{name}: {steps} steps on {len(HOSTS)} hosts")
    command = [sys.executable, str(data_folder("examples") / "ddp.py"), "--steps", str(steps)]
    with Lab.up(topology, private=True) as lab, ExitStack() as healing:
        gauge = OverloadGauge(lab)
        exits = run_ranks(lab, HOSTS, command, on_line, transport=transport)
        run.warnings = gauge.between(loads[0], gauge.mark()).reasons if loads else []
    if run.error is None and (first := next((each for each in exits if each.status), None)):
        last_words = [line.text.decode(errors="replace") for line in errors if line.rank == first.rank][-1:]
        run.error = ": ".join([f"{first.host} ended with status {first.status}", *last_words])
    for label, fault in faults:
        changes_s = [min(time_s - started_s, run.ended_s) for time_s in fault.changes_s]
        run.faults.append(FaultSpan(label, fault.fault.target, [*zip(changes_s[::2], changes_s[1::2], strict=True)]))
    return run
