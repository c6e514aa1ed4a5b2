"""**Llama 3's run.** Meta reports an effective training time of over 90% for Llama 3. This gives the model of
[months](months.md) that run's 419 stops in 54 days, with checkpoints of 100 s, and takes the median of three seeds.
Where the model gives less, Meta's checkpoints or restarts must have been quicker than these. With crashes alone, the
tests hold the model to within one point of Daly's formula.
"""

from statistics import median

from benchmarks.harness import row
from benchmarks.published_jobs import FITTED, PUBLISHED
from mrclab.drills import load_drill, run_drill
from mrclab.drills.counterparts import counterpart
from mrclab.model.designs import parse_design


def llama(every: str, restart: str) -> list[float]:
    """Its 419 stops in 54 days: 42 of them as links that die, on RoCE, and the rest as crashes. A figure a seed."""
    published, gpu_days = PUBLISHED[FITTED].drill, 16_384 * 54
    entry = {"job": published["traffic"][0]["job"], "checkpoint": {"every": every, "takes": "100s"}, "restart": restart}
    timeline = [
        {"at": "0s", "random": "crash", "among": "hosts", "mtbf": f"{gpu_days / 377}d"},
        {"at": "0s", "random": "down", "among": "host_links", "mtbf": f"{gpu_days / 42}d", "for": "1h"},
    ]
    drill = {"topology": published["topology"] | {"leaves": 520}, "duration": "54d", "traffic": [entry]}
    drill |= {"timeline": timeline, "report": [{"metric": "effective_time"}]}
    drills = (load_drill(drill, seed=seed, for_packets=False) for seed in (1, 2, 3))
    on_roce = (counterpart(each, parse_design("roce-16qp"), same_share=False) for each in drills)
    return [run_drill(each, engine="flow").measurements[0].measured or 0 for each in on_roce]


if __name__ == "__main__":
    for interval in ("2h", "25min"):
        shares = {f"Restarts of {each}": f"{median(llama(interval, each)):.1%}" for each in ("5min", "20min")}
        row({"A checkpoint every": interval, **shares})
