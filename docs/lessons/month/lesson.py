"""The student chooses how often a large job checkpoints, and looks at its dearest network fault with packets."""

from typing import Any

import yaml

from mrclab import BadInput, Lab
from mrclab.drills import load_drill, run_drill
from mrclab.teaching.api import Exercise, NotYet, Pick, Problems

GPUS, YEAR_S, TOLERANCE = 16_384, 365 * 86_400, 0.01
MONTH = """\
topology: {{leaves: 66, spines: 32, hosts_per_leaf: 256, parallel_links: 8, link_rate: 100gbit, gpus_per_server: 8}}
duration: 30d
traffic:
  - name: llama
    job: {{model: llama3-405b, gpu: h100, tp: 8, pp: 16, dp: 128, sequence: 8192, batch: 2048}}
    checkpoint: {{every: 8h, takes: {takes}s}}
    restart: 5min
timeline:
  - {{at: 0s, random: crash, among: hosts, mtbf: {years}y}}
  - {{at: {flap_day}d, fault: down, target: "p0-leaf{leaf}:spine3-0", for: 20s}}
  - {{at: {day}d, fault: down, target: h{host}, for: 3h}}
report: [{{metric: effective_time}}, {{metric: restarts}}, {{metric: network_restarts}}]
"""


def variant(pick: Pick) -> dict[str, object]:
    years, takes, day = pick(range(4, 13)), pick(range(60, 300, 20)), pick(range(2, 29))
    best_min = round((2 * takes * years * YEAR_S / GPUS) ** 0.5 / 60)
    faults = {"day": day, "flap_day": (day + 13) % 28 + 1, "leaf": pick(range(64)), "host": pick(range(GPUS))}
    return {"years": years, "takes": takes, "best": best_min, **faults}


def set_up(lab: Lab, exercise: Exercise) -> None:
    exercise.give("month.yaml", MONTH.format_map(exercise.values))


def _effective_time(exercise: Exercise, every: str) -> Any:
    """Over a year, so that the luck of one month does not decide."""
    drill = yaml.safe_load(MONTH.format_map(exercise.values)) | {"duration": "1y"}
    loaded = load_drill(drill, traffic={"checkpoint.every": every}, for_packets=False)
    return run_drill(loaded, engine="flow").measurements[0].measured


def _interval(lab: Lab, exercise: Exercise) -> Problems:
    try:
        own = _effective_time(exercise, " ".join(word for row in exercise.rows("interval.txt") for word in row))
    except BadInput as error:
        raise NotYet(f"interval.txt cannot be used: {error}.") from None
    if own < (best := _effective_time(exercise, f"{exercise.values['best']}min")) - TOLERANCE:
        yield f"With your interval the job's effective time is {own:.1%}, and {best:.1%} can be had."


def _moment(lab: Lab, exercise: Exercise) -> Problems:
    try:
        drill = load_drill(exercise.file("moment.yaml"))
    except BadInput as error:
        raise NotYet(f"{error}.") from None
    if f"down h{exercise.values['host']} " not in drill.claim:
        raise NotYet(f"moment.yaml is not about the network's dearest fault. It says: {drill.claim}")
    result = run_drill(drill, engine="virtual")
    if result.verdict != "pass" or not any(each.hung_s for each in result.series.traffic):
        yield "With packets, moment.yaml does not show traffic that stops."


TASKS = {"interval": _interval, "moment": _moment}
