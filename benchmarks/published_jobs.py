"""The flow engine runs the jobs that the papers of Llama 3, Megatron, MegaScale and DeepSeek-V3 report. Where a paper
gives no step time, it is worked out from its MFU or its FLOP/s. No paper tells enough of its fabric to rebuild how it
hashed, so each job is sprayed over one plane. MegaScale overlaps every kind of communication, and the lab's perfect
overlap makes it too fast.
"""

from typing import Any, NamedTuple

from benchmarks.harness import row
from mrclab.drills import run_drill
from mrclab.jobs.models import MODELS


class Published(NamedTuple):
    drill: dict[str, Any]
    step_s: float


def _on(gpus: int, link_rate: str, job: dict[str, Any], spines: int = 32, **fabric: Any) -> dict[str, Any]:
    """Sprayed over one plane, since no paper tells enough of its fabric to rebuild how it hashed."""
    keys = {"planes": 1, "leaves": -(-gpus // 32), "hosts_per_leaf": 32, "spines": spines, "gpus_per_server": 8}
    topology = keys | {"link_rate": link_rate} | fabric
    return {"topology": topology, "duration": "1h", "end_early": True, "traffic": [{"job": job, "iterations": 1}]}


def _llama(gpus: int, mfu: float) -> Published:
    job: dict[str, Any] = {"model": "llama3-405b", "gpu": "h100", "tp": 8, "pp": 16, "dp": gpus // 128}
    job |= {"sequence": 8192, "batch": 2048, "interleave": 8, "gradient_bytes": 4, "overlap": ["dp", "pp"]}
    flops = 2048 * 8192 * MODELS["llama3-405b"].token_flops(8192)
    return Published(_on(gpus, "400gbit", job | {"order": ["tp", "cp", "pp", "dp"]}), flops / (gpus * 989e12 * mfu))


def _gpt3(gpus: int, step_s: float, **keys: Any) -> Published:
    job = {"model": "gpt3-175b", "gpu": "a100", "tp": 8, "sequence": 2048, "sharding": "none", "overlap": "none"}
    return Published(_on(gpus, "200gbit", job | keys), step_s)


def _megascale(gpus: int, step_s: float, is_stock: bool) -> Published:
    keys: dict[str, Any] = {"model": {"name": "gpt3-175b", "vocabulary": 64000}, "pp": 8, "dp": gpus // 64}
    keys |= {"batch": 6144, "interleave": 6, "sharding": "optimizer"}
    own = {"gpu": {"name": "a100", "kernels": "fused"}, "overlap": "all"}
    return _gpt3(gpus, step_s, **keys, **({} if is_stock else own))


_DEEPSEEK = {"model": "deepseek-v3", "gpu": "h800", "pp": 16, "dp": 128, "ep": 64, "sequence": 4096, "batch": 15360}
_SIZES = (3072, 6144, 8192, 12288)
FITTED = "Llama 3 405B on 16,384 H100s"
PUBLISHED = {
    FITTED: _llama(16384, 0.41),
    "Llama 3 405B on 8,192 H100s": _llama(8192, 0.43),
    "GPT-3 175B on 1,024 A100s": _gpt3(1024, 31.5, pp=8, dp=16, batch=1536, recompute="full", interleave=2),
    **{
        f"{name} 175B on {gpus:,} A100s": _megascale(gpus, step_s, name == "Stock Megatron")
        for name, steps_s in (
            ("MegaScale", (23.66, 12.21, 9.56, 6.34)),
            ("Stock Megatron", (29.02, 14.78, 12.24, 8.57)),
        )
        for gpus, step_s in zip(_SIZES, steps_s, strict=True)
    },
    "DeepSeek-V3 on 2,048 H800s": Published(_on(2048, "400gbit", _DEEPSEEK | {"overlap": "all"}), 19.926),
}


def step_s(drill: dict[str, Any]) -> float:
    return run_drill(drill, engine="flow").series.traffic[0].steps[0].seconds


def main() -> None:
    for name, job in PUBLISHED.items():
        ours_s = step_s(job.drill)
        error = "fitted" if name == FITTED else f"{ours_s / job.step_s - 1:+.1%}"
        row({"Job": name, "Published step": f"{job.step_s:.2f} s", "The model": f"{ours_s:.2f} s", "Error": error})


if __name__ == "__main__":
    main()
