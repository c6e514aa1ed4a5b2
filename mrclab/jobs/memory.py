"""The least memory that a job needs on a GPU. A real one needs more, so a job that fails here surely cannot run."""

from mrclab.errors import BadSetting
from mrclab.jobs.job import ELEMENT_BYTES, Job
from mrclab.units import format_size

OPTIMIZER_BYTES = 12  # for each parameter: Adam's two moments, and a copy of the weight, in 32 bits


def check_memory(job: Job) -> None:
    stage = max(range(job.pp), key=lambda stage: sum(needed_bytes(job, stage).values()))
    if (total := sum((parts := needed_bytes(job, stage)).values())) <= job.gpu.memory:
        return
    arithmetic = " + ".join(f"{format_size(size)} of {what}" for what, size in parts.items())
    advice = ["raise tp or pp"] + ["set recompute: full"] * (job.recompute == "none")
    advice += ["set sharding: full"] * (job.sharding != "full" and job.dp > 1)
    raise BadSetting(
        "gpu",
        f"this job does not fit in the GPU's {format_size(job.gpu.memory)}: stage {stage} needs at least "
        f"{arithmetic} = {format_size(total)}; {', or '.join(advice)}",
    )


def own_parameters(job: Job, stage: int, sharded: bool) -> float:
    """Those of one GPU. If they are sharded, it has its share among all the GPUs that have the same."""
    copies = (job.dp * job.cp, job.dp * job.cp // job.ep) if sharded else (1, 1)
    chunks = range(stage, len(job.chunks), job.pp)
    return sum(count / among for chunk in chunks for count, among in zip(job.parameters(chunk), copies, strict=True))


def needed_bytes(job: Job, stage: int) -> dict[str, float]:
    held = own_parameters(job, stage, job.sharding == "full")
    kept = [sum(_kept_bytes(job, layer) for layer in layers) for layers in job.chunks[stage :: job.pp]]
    under_way = min(job.warm_up(stage) + 1, job.microbatches * job.interleave)
    return {
        "weights": held * ELEMENT_BYTES,
        "gradients": held * job.gradient_bytes,
        "optimizer state": own_parameters(job, stage, job.sharding != "none") * OPTIMIZER_BYTES,
        "activations": under_way * sum(kept) / len(kept),
    }


def _kept_bytes(job: Job, layer: int) -> float:
    """For the backward pass, if all that is cheap to work out again is."""
    model, width = job.model, job.model.hidden
    if job.recompute == "none":
        width += model.hidden + (model.query_rank or model.query_width) + model.kv_width + model.value_width
        width += (1 + model.gated) * model.ffn_width(layer)
    return job.tokens * width * ELEMENT_BYTES / job.tp
