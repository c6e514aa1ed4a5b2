"""How long a GPU computes: its arithmetic at a share of its peak, plus what it moves through its memory."""

from collections.abc import Sequence

from mrclab.jobs import fitted
from mrclab.jobs.job import Job
from mrclab.jobs.memory import own_parameters


def pass_s(job: Job, layers: Sequence[int], has_output: bool, is_forward: bool) -> float:
    """For one microbatch, through some layers."""
    forward_s = sum(_layer_s(job, layer) for layer in layers)
    output_s = has_output * _output_s(job)
    if is_forward:
        return forward_s + output_s
    ratio = job.times.backward_s / job.times.forward_s if job.times else 2
    return ratio * (forward_s + output_s) + forward_s * (job.recompute == "full")


def optimizer_s(job: Job, stage: int) -> float:
    if job.times:
        return job.times.optimizer_s
    return _seconds(job, 0, own_parameters(job, stage, job.sharding != "none") * fitted.OPTIMIZER_BYTES)


def _layer_s(job: Job, layer: int) -> float:
    if job.times:
        return job.times.forward_s
    model, tokens = job.model, job.tokens
    weights = (model.common_parameters(layer) + model.expert_parameters(layer) / job.ep) / job.tp
    moved_bytes, activation_bytes = weights * fitted.WEIGHT_BYTES, tokens * model.hidden * fitted.ACTIVATION_BYTES
    if job.gpu.kernels == "fused":  # attention's scores stay on the chip, and TP also splits what lies between matrices
        moved_bytes += activation_bytes / job.tp
    else:
        moved_bytes += activation_bytes + tokens * job.sequence * model.heads / job.tp * fitted.SCORE_BYTES
    return max(fitted.LAUNCH_S, _seconds(job, tokens * model.layer_flops(layer, job.sequence) / job.tp, moved_bytes))


def _output_s(job: Job) -> float:
    model = job.model
    if job.times:
        return job.times.forward_s * 2 * model.embedding / model.layer_flops(model.layers - 1, job.sequence)
    scores = job.tokens * model.vocabulary / job.tp
    return _seconds(job, 2 * scores * model.hidden, scores * fitted.SCORE_BYTES)


def _seconds(job: Job, flops: float, moved_bytes: float) -> float:
    return flops / (job.gpu.tflops * 1e12 * job.gpu.efficiency) + 8 * moved_bytes / job.gpu.memory_rate_bps
