"""Which JSON objects the reference lists, and which code has the keys of each."""

from dataclasses import dataclass, field
from typing import Any

from mrclab.cli import capture, collective, export, faults, lifecycle, mapping, plan, status, train, write
from mrclab.cli import decode as decode_command
from mrclab.diagnosis.acceptance.results import LinkResult, PairResult, Stage, Validation
from mrclab.diagnosis.denials import Denials
from mrclab.diagnosis.findings import FabricMap, Finding
from mrclab.diagnosis.tracing.records import Hop, RouteStep, Trace, TracedHeader
from mrclab.lab.connections import describe_paths
from mrclab.model.edits import ManualEdit
from mrclab.model.faults import Fault
from mrclab.packets import decode
from mrclab.reports.training import FaultSpan, TrainingRun, TrainingStep
from mrclab.results import job_series, month_series, rate_series, recording, reproduction, result
from mrclab.results.sweep import Sweep
from mrclab.studies.diff import Difference, DrillChange, FigureChange
from mrclab.workloads.timing import CollectiveResult
from mrclab.workloads.write import WriteResult
from nic_agent.verbs.reports import PathReport
from switch_agent.counters import PortCounters


@dataclass(frozen=True)
class Table:
    """One kind of object. A field whose type is another table's record is linked to that table without being told."""

    title: str
    sources: list[Any]  # what `meanings_of` takes. Their `#:` comments give its keys
    opening: str = ""
    holds: dict[str, str | None] = field(default_factory=dict)  # by key: the title of its value's table, or no table
    extends: str | None = None  # the title of a table whose keys it has too
    prefix: str = ""  # for a function that builds two objects: its comments name this one's keys `PREFIX.KEY`


# Each list is a section of the page, and its first table gives it its heading.
SECTIONS = [
    [
        Table(
            "A drill's result",
            [result.DrillResult],
            "`mrclab drill --out DIR` writes this as `NAME.json`. Later releases open every earlier version. Times\n"
            "count in seconds from the start of the drill, after any slowdown.",
        ),
        Table("A measurement", [result.Measurement]),
        Table("A check", [result.Check], extends="A measurement"),
        Table("An event", [recording.TimelineEvent]),
        Table(
            "Several drills",
            [result.summary],
            "`drill --json` prints this, and `index.json` has it for a whole folder.",
            {"drills": "A drill's result"},
        ),
    ],
    [
        Table("A recording", [recording.Series], "This is a result's `series`, from which its figures are worked out."),
        Table("A traffic entry", [recording.TrafficSeries]),
        Table("A QP's samples", [recording.FlowSeries]),
        Table("An EV's change", [recording.EvChange]),
        Table("A step", [recording.StepRecord]),
        Table("A target's ports", [recording.PortSeries], "[Port counters](#port-counters) explains the counters."),
        Table("An entry's rates", [rate_series.RateSeries]),
        Table("Hosts' totals", [rate_series.HostTotals]),
        Table("The fabric's use", [rate_series.FabricUse]),
        Table("A busy link", [rate_series.BusyLink]),
        Table("A job", [job_series.JobSeries]),
        Table("A step's tasks", [job_series.StepTimeline], "Times count from the start of the step."),
        Table("A step's longest wait", [job_series.Pace]),
        Table("A month", [month_series.MonthSeries]),
        Table("A month's faults", [month_series.FaultLog]),
        Table("A form of fault", [month_series.FaultForm]),
        Table(
            "A packed array",
            [rate_series.Packed],
            "Long columns are stored like this. In Python, `load_result` gives each an `array`.",
        ),
    ],
    [
        Table(
            "A flow's record",
            [recording.FlowRecord],
            "A flow runs from its start until its sender knows that all of it has arrived. Times are seconds on the\n"
            "lab's clock, and dividing by the result's `slow_motion` gives real scale.",
        ),
        Table("Flows as columns", [rate_series.FlowTable], "The flow engine stores the same facts like this."),
    ],
    [
        Table(
            "Comparisons and sweeps",
            [Sweep.as_json],
            "`compare` and `sweep` print this with `--json`, and write it as `comparison.json` or `sweep.json`.",
            {"drills": "A run"},
        ),
        Table("A run", [Sweep._run_as_json], extends="A drill's result"),
    ],
    [
        Table("A diff", [Difference.as_json], "`mrclab diff --json` prints this.", {"changes": "A drill's change"}),
        Table("A drill's change", [DrillChange]),
        Table("A figure's change", [FigureChange]),
    ],
    [
        Table(
            "Reproductions",
            [reproduction.Reproduction],
            "`mrclab reproduce` writes this as `reproduction.json`, and `--json` prints this command's part of it.",
        ),
        Table("An experiment", [reproduction.Outcome], holds={"problem": None}),
        Table("An experiment's figure", [reproduction.JudgedFigure]),
        Table("A reason", [reproduction.Explanation]),
        Table("A control", [reproduction.ControlOutcome]),
        Table("A chart", [reproduction.Chart]),
        Table("A curve", [reproduction.Curve]),
    ],
    [
        Table(
            "A lab's status",
            [lifecycle.facts, status.status],
            "`mrclab status --json` prints this.",
            {"faults": "A fault", "ports": "Port counters"},
        ),
        Table("A fault", [Fault.as_json]),
        Table(
            "A healing",
            [faults.heal],
            "`mrclab heal --json` prints this.",
            {"healed": "A fault", "faults": "A fault", "removed": "A change made by hand"},
        ),
        Table("A change made by hand", [ManualEdit]),
    ],
    [
        Table(
            "Port counters",
            [status.status, PortCounters],
            "`mrclab status --json` has these for each port. `Lab.port_counters()` has them as attributes, but for\n"
            "`port` and `missing`. Counts run from when the lab came up, and bytes are whole Ethernet frames.\n"
            "`link_drops`, `transit_drops` and `corrupted` are the fault injector's own account, which no real switch\n"
            "has and no diagnosis reads.",
            prefix="ports",
        ),
    ],
    [
        Table("A trace", [Trace], "`mrclab trace --json` prints this: one packet's way in one direction."),
        Table("A hop", [Hop], "This is the packet as it arrived at a node, and what the node did with it."),
        Table("An IP header", [TracedHeader]),
        Table("A matched route", [RouteStep]),
    ],
    [
        Table("A capture", [capture.capture], "`mrclab capture --json` prints this."),
        Table(
            "A decoded capture",
            [decode_command.decode],
            "`mrclab decode --json` prints this.",
            {"packets": "A decoded packet"},
        ),
    ],
    [
        Table(
            "A decoded packet",
            [decode_command.decode, decode],
            "The keys down to `notes` are always there, and the others only where they apply. In Python,\n"
            "`decode_frame` returns the same without `number`.",
            {"outer": "A decoded packet"},
            prefix="packets",
        ),
    ],
    [
        Table(
            "A map",
            [FabricMap, mapping.map_],
            "`mrclab map --json` prints this, and the result of `map_fabric` has it as `as_json()`.",
            {"changes": "A map's denials"},
        ),
        Table("A finding", [Finding]),
        Table("A map's denials", [Denials]),
    ],
    [
        Table(
            "A validation",
            [Validation.as_json],
            "`mrclab validate --json` prints this, and the result of `validate` has it as `as_json()`.",
            {"faults": "A finding", "stages": "A stage", "pairs": "A tested pair", "links": "A tested link"},
        ),
        Table("A stage", [Stage], holds={"checks": None}),
        Table("A tested pair", [PairResult]),
        Table("A tested link", [LinkResult]),
    ],
    [
        Table(
            "A plan",
            [plan.plan],
            "`mrclab plan --json` prints this.",
            {"single_plane": "A design", "single_plane_three_tiers": "A design", "path": "A planned path"},
            extends="A design",
        ),
        Table("A design", [plan._figures, (plan, "_ROWS")]),
        Table("A planned path", [plan._route]),
    ],
    [
        Table(
            "A write and its paths",
            [WriteResult, write.write],
            "`mrclab write --json` prints this. In Python, these are the attributes of a `WriteResult`.",
        ),
        Table("The paths of a pair", [write.paths], "`mrclab paths --json` prints this.", {"paths": "A path"}),
        Table(
            "A path",
            [PathReport, describe_paths],
            "This is one EV as the source's NIC sees it. Over several QPs, the counters are summed and the state is\n"
            "the worst.",
        ),
    ],
    [
        Table(
            "A collective",
            [collective.collective],
            "`mrclab collective --json` prints this.",
            {"sizes": "A collective of one size"},
        ),
        Table("A collective of one size", [CollectiveResult], "`time_collective` returns the same fields."),
    ],
    [
        Table(
            "A training",
            [train.train],
            "`mrclab train` writes this as `training.json`, and prints it with `--json`.",
            {"runs": "A training run"},
        ),
        Table("A training run", [TrainingRun]),
        Table("A training step", [TrainingStep]),
        Table("A fault in training", [FaultSpan]),
    ],
    [Table("An export", [export.export], "`mrclab export --json` prints this.")],
]
TABLES = {table.title: table for section in SECTIONS for table in section}
