"""Every measurement in the manual: its command, what it needs, and its place on a page."""

import ast
from dataclasses import dataclass

from benchmarks.harness import ROOT

RELEASE = "9c625e9"  # the earlier release that speed is compared with


@dataclass(frozen=True)
class Part:
    name: str
    line: str  # what follows `python -m benchmarks.`; RELEASE, HTSIM and VTRAIN stand for paths that the user gives
    needs: str = ""
    is_timed: bool = False  # its figures depend on the machine, which must be idle

    @property
    def command(self) -> str:
        return "sudo " * ("root" in self.needs) + f".venv/bin/python -m benchmarks.{self.line}"

    @property
    def method(self) -> str:
        """The docstring of the function that the first argument names, if it has one, or else the module's.

        It is read without an import, which would need all that the measurement needs.
        """
        module, first, *_ = *self.line.split(), ""
        path = ROOT / "benchmarks" / module
        tree = ast.parse((path / "__main__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes())
        functions = {each.name: each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef)}
        named = functions.get(first.lstrip("-").replace("-", "_"), tree)
        return ast.get_docstring(named) or ast.get_docstring(tree) or ""


@dataclass(frozen=True)
class Page:
    file: str
    title: str
    opening: str
    sections: dict[str, list[Part]]


def _timed(name: str, line: str, needs: str = "") -> Part:
    return Part(name, line, needs, is_timed=True)


PERFORMANCE = Page(
    "performance.md",
    "Performance",
    "This page says how much time and memory the lab takes. Where a figure has a reference, the two were measured in "
    "the same run. Trust the ratios more than the absolute values, which move with a shared machine's other load. "
    "The [compiled transport](architecture.md#the-compiled-transport) needs `gcc` and `python3-dev`, and a machine "
    "without them runs it interpreted, which is slower.",
    {
        "Every command": [_timed("commands", "every_command", "root, Chromium, Mininet, QEMU, PyTorch")],
        "Virtual time": [
            _timed("virtual", "virtual_commands RELEASE --htsim HTSIM --rounds 1"),
            _timed("virtual-scale", "virtual_scale", "5 GB"),
            _timed("many-flows", "flow_scale"),
            _timed("many-faults", "fault_scale"),
            _timed("sweep-cores", "sweep_cores", "two cores"),
        ],
        "The kernel engine": [
            _timed("packet-rate", "packet_rate RELEASE", "root"),
            _timed("capacity", "capacity", "root"),
            _timed("steadiness", "steadiness", "root"),
            _timed("forward", "forwarding", "root, iperf3"),
            _timed("file-size", "file_size", "root, 2.2 GiB of disk"),
        ],
        "Building and removing a lab": [_timed("lifecycle", "lifecycle", "root, Mininet")],
        "The flow engine": [_timed("large-fabrics", "large_fabrics --simgrid --zones 2", "python3-simgrid")],
        "Large jobs": [_timed("large-jobs", "large_jobs", "5 GB")],
        "Months": [_timed("long-runs", "months", "8 GB")],
        "PyTorch": [_timed("torch", "torch_allreduce", "root, PyTorch")],
        "A class": [_timed("student", "teaching student", "QEMU"), _timed("recheck", "teaching recheck", "root, QEMU")],
    },
)
ACCURACY = Page(
    "accuracy.md",
    "Accuracy",
    "This page says how far the lab's engines and models can be trusted. Each is compared with a more detailed "
    "engine, with another program or with published measurements. None has been compared with MRC hardware. "
    "[Engines](engines.md#what-is-real-and-what-is-modelled) says what is modelled.",
    {
        "The packet engines": [_timed("engines", "engines --all", "root"), Part("htsim", "htsim HTSIM")],
        "The flow engine": [Part("flow-accuracy", "flow_accuracy --plot docs/images/flow-accuracy.svg")],
        "Step times": [Part("step-times", "step_times VTRAIN")],
        "Published jobs": [Part("published-jobs", "published_jobs")],
        "Jobs with packets": [Part("job-accuracy", "job_accuracy --first 100")],
        "Months and zoom": [Part("llama-run", "llama_run"), Part("zoom", "zoom_accuracy --seed 4")],
        "The BGP model": [_timed("bgp", "bgp_model --only link-down link-silent spine-silent --seeds 10", "root, FRR")],
        "Maps": [
            Part("maps", "map_trials --engine virtual --trials 50 injected"),
            _timed("maps-kernel", "map_trials hand sizes --trials 8", "root, nft"),
        ],
        "Chaos runs": [
            Part("chaos", "chaos 3000 --first 200000"),
            Part("unsolved", "chaos --unsolved"),
            Part("additions", "chaos --each-addition 200 --first 300000"),
        ],
    },
)
EXPERIMENTS = Page(
    "experiments.md",
    "Experiments",
    "This page has what the shipped [drills](drills.md) measure, and how MRC and the [other designs](baselines.md) "
    "compare on them. [Results](results.md) has the MRC paper's own experiments. Rates are shares of line rate, of "
    "which MRC's headers leave 96.7% and RoCE's 98.1%. A round trip (rtt) stands for 12 µs, and times are at that "
    "real scale unless they say otherwise. A cell with a range has the median over the seeds, and then their range.",
    {
        "The drills": [
            Part("drills", "drill_figures shipped"),
            Part("trimming", "drill_figures trimming"),
            _timed("tcp", "drill_figures tcp", "root, iperf3"),
        ],
        "Designs compared": [Part("collectives", "comparisons collectives"), Part("failures", "comparisons failures")],
        "PFC and DCQCN": [Part("pfc", "comparisons pfc")],
        "Timers": [Part("timers", "comparisons timers")],
        "Path selectors": [Part("selectors", "path_selectors"), Part("weak-plane", "comparisons weak_plane")],
        "Shapes": [Part("shapes", "shapes virtual"), Part("tiers", "comparisons tiers")],
        "A month": [Part("month", "comparisons month", "3 GB")],
        "OpenAI's claims at full size": [Part("full-size", "drill_figures full_size")],
    },
)
PAGES = (PERFORMANCE, ACCURACY, EXPERIMENTS)
PARTS = {part.name: part for page in PAGES for parts in page.sections.values() for part in parts}
