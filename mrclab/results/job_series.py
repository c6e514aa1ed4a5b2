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

    part: str  #: the straggler, or the part of the fabric
    kind: str  #: the kind of the tasks that it held up
    seconds: float  #: how long the step waited for it


@dataclass(frozen=True, kw_only=True)
class StepTimeline:
    """The tasks of one step, as columns. Times count from its start."""

    labels: list[str]  #: the names of the tasks, each once
    label: Packed  #: each task's place in `labels`
    lane: Packed  #: the stage or rank that ran it
    start_s: Packed  #: when it began
    end_s: Packed  #: when it ended


@dataclass(kw_only=True)
class JobSeries:
    summary: str  #: the job, in words
    gpus: int  #: how many GPUs it has
    lanes: int  #: how many pipeline stages or ranks its timeline has
    lane_word: str  #: which of those they are: `stage` or `rank`
    shrink: float  #: what its sizes and times were divided by
    ideal_s: float | None  #: a step's time at the GPUs' peak. None for a trace
    #: by kind of communication, what all GPUs send over the fabric in one step
    fabric_bytes: dict[str, float] = field(default_factory=dict)
    #: by kind of communication, what they send over the scale-up links
    scale_up_bytes: dict[str, float] = field(default_factory=dict)
    timeline: StepTimeline | None = None  #: the tasks of its slowest step
    pace: Pace | None = None  #: what that step waited for longest
