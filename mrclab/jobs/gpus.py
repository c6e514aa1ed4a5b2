"""The kinds of GPU. All figures but `efficiency` are from their makers' data sheets."""

from dataclasses import dataclass, replace

from mrclab.jobs import fitted


@dataclass(frozen=True, kw_only=True)
class Gpu:
    name: str
    tflops: float  # at its peak, on dense 16-bit numbers
    memory: int  # in bytes
    memory_rate_bps: float
    scale_up_rate_bps: float  # each way
    efficiency: float  # the share of its peak at which it multiplies matrices
    kernels: str  # those that were usual in its time


_A100 = Gpu(
    name="a100",
    tflops=312,
    memory=80 << 30,
    memory_rate_bps=8 * 2039e9,
    scale_up_rate_bps=8 * 300e9,
    efficiency=fitted.A100_EFFICIENCY,
    kernels="plain",
)
_H100 = Gpu(
    name="h100",
    tflops=989,
    memory=80 << 30,
    memory_rate_bps=8 * 3350e9,
    scale_up_rate_bps=8 * 450e9,
    efficiency=fitted.H100_EFFICIENCY,
    kernels="fused",
)
GPUS = {gpu.name: gpu for gpu in (_A100, _H100, replace(_H100, name="h800", scale_up_rate_bps=8 * 200e9))}
