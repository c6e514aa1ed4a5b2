"""What is recorded of a training job, beside its steps."""

from dataclasses import dataclass, field

from mrclab.results.rate_series import Packed

BUBBLE = "bubble"
# Each kind, in the order in which a step's time is put down to them. The last two are a trace's.
COMMUNICATION = {
    "tp": "tensor parallelism",
    "cp": "context parallelism",
    "ep": "expert parallelism",
    "pp": "pipeline parallelism",
    "dp": "data parallelism",
    "send": "sends",
    "collective": "collectives",
}


@dataclass(frozen=True, kw_only=True)
class Pace:
    """What a step waited for longest: a straggler, or a part of the fabric."""

    part: str
    kind: str  # of the tasks that it held up
    seconds: float


@dataclass(frozen=True, kw_only=True)
class StepTimeline:
    """The tasks of one step, as columns. Times count from its start."""

    labels: list[str]
    label: Packed  # a place in `labels`
    lane: Packed
    start_s: Packed
    end_s: Packed


@dataclass(kw_only=True)
class JobSeries:
    summary: str
    gpus: int
    lanes: int
    lane_word: str  # stage, or rank
    shrink: float
    ideal_s: float | None  # a step's time at the GPUs' peak. A trace has none
    fabric_bytes: dict[str, float] = field(default_factory=dict)  # by kind, of all GPUs in one step
    scale_up_bytes: dict[str, float] = field(default_factory=dict)
    timeline: StepTimeline | None = None  # of its slowest step
    pace: Pace | None = None  # likewise
