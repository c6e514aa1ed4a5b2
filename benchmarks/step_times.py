"""The [compute model](jobs.md) is compared with the step times of Megatron on A100s that
[vTrain](https://github.com/VIA-Research/vTrain) published. `VTRAIN` is a folder that has those of its `data/`, as
`one-server.csv` and `many-servers.csv`. Each error is that of a drill on the flow engine, with Megatron's own
defaults of no sharding and no overlap. The last column shows the error with the lab's defaults in their place.

Eight constants are **fitted**, to the runs on one server and to those of the 3.6B model, with efficiencies held to
90% at most. So only the 175B model is a test. The H100's efficiency is fitted to one
[published job](#published-jobs), and the H800 shares it. `--fit 3.6 --write` repeats the fit, and `--fit 175` shows
how well the other choice of model would do.
"""

import argparse
import csv
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq, least_squares

from benchmarks import harness
from benchmarks.published_jobs import FITTED, PUBLISHED, step_s
from mrclab.drills import Drill, load_drill
from mrclab.jobs import fitted, gpus
from mrclab.jobs.job import Job
from mrclab.jobs.job_graph import job_graph
from mrclab.jobs.walk import Walk

CONSTANTS = {
    "A100_EFFICIENCY": "the share of its peak at which it multiplies matrices",
    "H100_EFFICIENCY": "likewise",
    "ACTIVATION_BYTES": "that a layer moves through memory, for each token and unit of its width",
    "SCORE_BYTES": "likewise for each score of attention or of the output",
    "WEIGHT_BYTES": "likewise for each parameter",
    "OPTIMIZER_BYTES": "that the optimizer moves, for each parameter",
    "LAUNCH_S": "the least that a layer takes, since its kernels have to be launched",
    "SCALE_UP_EFFICIENCY": "the share of a scale-up link's rate that a collective gets",
    "SCALE_UP_LATENCY_S": "of each lap of a collective inside a server",
}
_OF_A100 = [name for name in CONSTANTS if name != "H100_EFFICIENCY"]
_START = (0.75, 60, 20, 4, 60, 5e-4, 0.7, 2e-5)  # guesses, so that a fit does not depend on the last one
_MOST_EFFICIENCY = 0.9  # without a bound the fit takes 99% of the peak, which no real kernel reaches
_AS_MEASURED = {"sharding": "none", "overlap": "none"}  # Megatron's own defaults


class Run(NamedTuple):
    model: str  # its size in billions, or nothing on one server
    drill: dict[str, Any]
    step_s: float


def read_runs(path: Path, settings: dict[str, str]) -> list[Run]:
    runs = []
    with path.open(encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            model = {"layers": row["# layers"], "hidden": row["hidden size"], "heads": row["attention heads"]}
            job: dict[str, Any] = {"model": model | {"vocabulary": 51200}, "gpu": "a100", "recompute": "full"}
            job |= {f"{kind[0]}p": row[f"{kind} parallelism"] for kind in ("tensor", "data", "pipeline")}
            job |= {"sequence": row["sequence length"], "batch": row["global batch"], "microbatch": row["micro batch"]}
            fabric = {"planes": 1, "leaves": 16, "spines": 32, "hosts_per_leaf": 32, "gpus_per_server": 8}
            drill = {"topology": fabric | {"link_rate": "100gbit"}, "duration": "1h", "end_early": True}
            drill["traffic"] = [{"job": job | settings, "iterations": 1}]
            runs.append(Run(row.get("Parameters (billion)", ""), drill, float(row["iteration time (ms)"]) / 1000))
    return runs


def _idle_step_s(drill: Drill) -> float:
    """On a fabric in which every transfer has its line rate, which is a hundred times as quick to work out."""
    (load,), topology = drill.trainings.values(), drill.topology
    job = load.work
    assert isinstance(job, Job)
    graph = job_graph(replace(job, gpu=gpus.GPUS["a100"]), load.hosts, topology)
    (walk := Walk(graph, 1, lambda: np.ones(topology.host_count))).begin(0)
    while not walk.done:
        for exchange, size, due_s in walk.advance(walk.next_s):
            walk.sent(exchange, due_s + 8.4 * size / (topology.line_rate_bps or 1) + topology.round_trip_s, "")
    return walk.steps[0].seconds


def _use(values: dict[str, float]) -> None:
    vars(fitted).update(values)
    for name in ("a100", "h100", "h800"):
        efficiency = fitted.A100_EFFICIENCY if name == "a100" else fitted.H100_EFFICIENCY
        gpus.GPUS[name] = replace(gpus.GPUS[name], efficiency=efficiency)


def fit(sets: list[list[Run]]) -> None:
    """Each set of runs has the same weight, and a few odd runs have little."""
    runs = [run for each in sets for run in each]
    drills = [load_drill(run.drill, for_packets=False) for run in runs]
    weights = np.concatenate([np.full(len(each), len(each) ** -0.5) for each in sets])

    def errors(logarithms: Any) -> Any:
        _use(dict(zip(_OF_A100, np.exp(logarithms).tolist(), strict=True)))
        ratios = np.log([_idle_step_s(drill) / run.step_s for drill, run in zip(drills, runs, strict=True)])
        return weights * ratios / (1 + (ratios / 0.05) ** 2) ** 0.25

    most = [np.log(_MOST_EFFICIENCY) if "EFFICIENCY" in name else np.inf for name in _OF_A100]
    found = least_squares(errors, np.log(_START), bounds=(-np.inf, most), diff_step=1e-3, ftol=1e-3)
    _use({name: float(f"{value:.3g}") for name, value in zip(_OF_A100, np.exp(found.x), strict=True)})

    def too_slow(efficiency: float) -> float:
        _use({"H100_EFFICIENCY": efficiency})
        return step_s(PUBLISHED[FITTED].drill) - PUBLISHED[FITTED].step_s

    _use({"H100_EFFICIENCY": round(brentq(too_slow, 0.2, 1, xtol=1e-3), 3)})


def _errors(runs: list[Run]) -> list[float]:
    return [step_s(run.drill) / run.step_s - 1 for run in runs]


def _report(what: str, runs: list[Run], with_defaults: list[Run]) -> None:
    errors, others = _errors(runs), [*map(abs, _errors(with_defaults))]
    sizes = [*map(abs, errors)]
    cells = {"Mean error": f"{fmean(sizes):.1%}", "Bias": f"{fmean(errors):+.1%}", "Worst": f"{max(sizes):.0%}"}
    cells["With the lab's defaults"] = f"{fmean(others):.1%}" if others else "-"
    harness.row({"Runs": f"{len(runs):,} {what}", **cells})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--fit", metavar="MODEL", help="as the file's first column names it")
    parser.add_argument("--write", action="store_true", help="put the constants into the source")
    arguments = parser.parse_args()
    one, many = (read_runs(arguments.folder / f"{name}.csv", _AS_MEASURED) for name in ("one-server", "many-servers"))
    if arguments.fit:
        fit([one, [run for run in many if run.model == arguments.fit]])
    lines = [f"{name} = {getattr(fitted, name)}  # {meaning}" for name, meaning in CONSTANTS.items()]
    harness.note("\n".join(lines))
    if arguments.write:
        Path(fitted.__file__).write_text("\n".join([f'"""{fitted.__doc__}"""', "", *lines, ""]))
    _report("on one server", one, [])
    usual = read_runs(arguments.folder / "many-servers.csv", {})
    for model in dict.fromkeys(run.model for run in many):
        own, with_defaults = ([run for run in runs if run.model == model] for runs in (many, usual))
        _report(f"of a {model}B model on many servers", own, with_defaults)


if __name__ == "__main__":
    main()
