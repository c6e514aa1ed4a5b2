"""The record of a training run, and the plot of its loss and step times with the faults marked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from mrclab.files import replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class TrainingStep:
    """As rank 0 printed it."""

    number: int  #: the step's number
    ended_s: float  #: when it ended
    seconds: float  #: how long it took
    loss: float  #: the training loss


@dataclass(frozen=True)
class FaultSpan:
    """A fault, and the times between which it was in force."""

    label: str  #: the fault, in words
    target: str  #: the part that it hit
    during_s: list[tuple[float, float]]  #: the start and end of each time in which it was in force


@dataclass
class TrainingRun:
    """Instants count from the start of the first step."""

    name: str  #: the run, in words
    transport: str  #: `mrc` or `roce`
    steps: list[TrainingStep] = field(default_factory=list)  #: the steps, as rank 0 printed them
    faults: list[FaultSpan] = field(default_factory=list)  #: the faults that it met
    weights: dict[str, str] = field(default_factory=dict)  #: by host, the SHA-256 of the weights that it ended with
    error: str | None = None  #: why it failed, if it did
    ended_s: float = 0.0  #: when it ended. Like all its times, this counts from the start of the first step
    warnings: list[str] = field(default_factory=list)  #: how the machine, and not the fabric, limited it


def plot_training(healthy: TrainingRun, runs: Sequence[TrainingRun], file: Path) -> None:
    """Write a PNG with a column for each run, and the healthy one behind each."""
    from matplotlib.figure import Figure

    from mrclab.reports.canvas import ALARM, COLOURS, FAINT

    figure = Figure(figsize=(11, 6), layout="constrained")
    columns = figure.subplots(2, len(runs), sharex=True, sharey="row", squeeze=False).T
    for run, (loss, seconds), colour in zip(runs, columns, (COLOURS[0], COLOURS[5]), strict=True):
        for each, style in ((healthy, {"color": FAINT, "linewidth": 1, "linestyle": "--"}), (run, {"color": colour})):
            times_s, marker = [step.ended_s for step in each.steps], "." if each is run else ""
            loss.plot(times_s, [step.loss for step in each.steps], marker=marker, label=each.name, **style)
            seconds.plot(times_s, [step.seconds for step in each.steps], marker=marker, **style)
        for axes in (loss, seconds):
            _mark_faults(axes, run.faults, labelled=axes is loss)
            axes.spines[["top", "right"]].set_visible(False)
            if run.error:
                axes.axvline(run.ended_s, color=ALARM, label="the job fails")
        ending = f"failed after step {len(run.steps)}" if run.error else f"{len(run.steps)} steps"
        loss.set_title(f"{run.name}: {ending}, {run.ended_s:.1f} s", loc="left")
        seconds.set_xlabel("time since the first step began (s)")
        seconds.legend(*loss.get_legend_handles_labels(), loc="upper right", fontsize="small")
    for axes, label in zip(columns[0], ("loss of rank 0", "step time (s)"), strict=True):
        axes.set(ylabel=label, xlim=(0, None), ylim=(0, 1.1 * axes.get_ylim()[1]))
    with replacing(file) as stream:
        figure.savefig(stream, format="png", dpi=110)


def _mark_faults(axes: "Axes", faults: Sequence[FaultSpan], labelled: bool) -> None:
    from mrclab.reports.canvas import WARNING

    for fault in faults:
        for start_s, end_s in fault.during_s:
            axes.axvspan(start_s, end_s, color=WARNING, alpha=0.3, linewidth=0)
        if labelled:
            place = axes.get_xaxis_transform()
            axes.text(fault.during_s[0][0], 0.98, fault.label, transform=place, rotation=90, va="top", ha="left")
