"""The commands and calls that need no root."""

from collections.abc import Callable

from benchmarks.every_command.bench import HOSTS, Bench
from mrclab import Lab, map_fabric, time_collective, validate, write
from mrclab.drills import load_drill, load_result, load_tables, run_drill

RUNS = "4 runs"


def _drill(bench: Bench) -> dict[str, object]:
    return {
        "topology": "fabric.yaml",
        "duration": "40rtt",
        "traffic": [{"write": [f"h{n}", f"h{(n + 3) % bench.hosts}"]} for n in range(bench.hosts)],
        "timeline": [{"at": "10rtt", "fault": "blackhole", "target": "p0-spine1", "for": "15rtt"}],
        "expect": [{"metric": "goodput", "at_least": "50%"}],
    }


def drills(bench: Bench) -> None:
    bench.write("drill.yaml", _drill(bench))
    bench.command("drill drill.yaml --check", HOSTS, "drill --check")
    bench.command("drill drill.yaml --engine virtual", HOSTS, "drill --engine virtual")
    bench.command("drill drill.yaml --engine flow", HOSTS, "drill --engine flow")
    bench.run("drill drill.yaml --engine virtual --out drilled")
    bench.command("report drilled --out reported", HOSTS, "report --out")
    bench.command("diff drilled reported", HOSTS)
    bench.command("compare drill.yaml --engine virtual --designs mrc,roce --out compared", HOSTS, "compare --out")
    bench.command("demo --engine virtual --topology fabric.yaml", HOSTS, "demo --engine virtual")
    small = {"topology": "tiny", "duration": "20rtt", "traffic": [{"write": ["h0", "h1"]}]}
    bench.write("small.yaml", small | {"report": [{"metric": "goodput"}]})
    bench.command(f"sweep small.yaml --vary evs=2,4 --seeds {2 * bench.scale} --out swept", RUNS, "sweep --out")
    bench.command("reproduce latency --out paper", what="reproduce latency --out")


def months(bench: Bench) -> None:
    gpus = 4096 * bench.scale
    bench.command(f"plan --gpus {gpus} --out cluster.yaml --full-size", "4,096 GPUs", "plan --out")
    job = {"model": "llama3-405b", "gpu": "h100", "tp": 8, "pp": 16, "dp": gpus // 128, "microbatches": 16}
    saving = {"checkpoint": {"every": "30min", "takes": "100s"}, "restart": "5min"}
    month: dict[str, object] = {"topology": "cluster.yaml", "set": {"gpus_per_server": 8}, "duration": "30d"}
    month |= {
        "traffic": [{"job": job | {"sequence": 8192}} | saving],
        "timeline": [{"at": "0s", "failures": "published"}],
    }
    bench.write("month.yaml", month | {"report": [{"metric": "effective_time"}]})
    bench.command("drill month.yaml --engine flow --out month", "4,096 GPUs", "drill --engine flow --out, a month")
    bench.command("zoom month/month.json --at 10d --out zoomed.yaml", "4,096 GPUs")


def others(bench: Bench) -> None:
    for words in ("--help", "algorithms", "schema drill", "learn list", "learn show 1", "learn solution 1"):
        bench.command(words, what=words)
    for form in ("script", "svg", "csv", "containerlab"):
        bench.command(f"export {form} fabric.yaml", HOSTS, f"export {form}")
    lessons = [{"lesson": name, "seed": 7, "passed": True, "checks": 2} for name in ("tables", "usid", "spray")]
    for number in range(30 * bench.scale):
        bench.write(f"class/{number}.json", {"mrclab_progress": 1, "student": f"s{number}", "lessons": lessons})
    bench.command("learn marks class", "30 students", "learn marks")


def python(bench: Bench) -> None:
    """After `drills`, whose files it reads. The first call of each kind pays for imports, so it is made twice."""
    drill, stored = bench.folder / "drill.yaml", bench.folder / "drilled" / "drill.json"
    with Lab.up(bench.fabric, engine="virtual") as lab:
        calls: dict[tuple[str, str], Callable[[], object]] = {
            ("Lab.up", HOSTS): lambda: Lab.up(bench.fabric, engine="virtual").down(),
            ("write", "16 MiB"): lambda: write(lab, "h0", "h7", bench.scale << 24),
            ("time_collective", HOSTS): lambda: time_collective(lab, "allreduce", lab.hosts, 1 << 20),
            ("map_fabric", HOSTS): lambda: map_fabric(lab),
            ("validate", HOSTS): lambda: validate(lab),
            ("run_drill", HOSTS): lambda: run_drill(load_drill(drill), engine="virtual"),
            ("load_result", HOSTS): lambda: load_result(stored),
            ("load_tables", HOSTS): lambda: load_tables(stored),
        }
        for (name, grows), call in calls.items():
            if bench.scale == 1:
                call()
            bench.time(f"`{name}()` in virtual time", grows, call)
