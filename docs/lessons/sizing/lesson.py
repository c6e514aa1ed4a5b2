"""The student sizes a cluster, and writes a drill that fails without the mechanism that it tests."""

from contextlib import suppress

from mrclab import BadInput, Lab
from mrclab.drills import DrillResult, load_drill, run_drill
from mrclab.teaching.api import Exercise, NotYet, Pick, Problems

FILE = "spine.yaml"
SWITCH_GBPS = 51_200
# These say what the NICs or the timeline did, and not what became of the traffic.
NOT_OF_TRAFFIC = ("retired_evs", "wrongly_retired_evs", "retire_time", "restore_time", "injected_faults")


def variant(pick: Pick) -> dict[str, object]:
    nic_gbps, planes = pick([(400, 2), (800, 4), (400, 4), (800, 2)])
    radix = SWITCH_GBPS * planes // nic_gbps
    gpus = radix**2 // 2 * pick([5, 3, 4, 6, 7]) // 8  # half the planes hold a quarter of radix² ÷ 2
    job = {
        "source": f"h{pick([0, 1])}",
        "destination": f"h{pick([2, 3])}",
        "spine": f"p{pick([0, 1])}-spine{pick([0, 1])}",
    }
    return {"gpus": gpus, "nic": f"{nic_gbps}gbit", "nic_gbps": nic_gbps, "planes": planes, **job}


def check(lab: Lab, exercise: Exercise) -> Problems:
    with suppress(NotYet):  # the drill may spell its fabric out
        exercise.file("cluster.yaml")
    try:
        drill = load_drill(exercise.file(FILE))
        control = load_drill(exercise.file(FILE), settings={"retire": False})
    except BadInput as error:
        raise NotYet(f"{error}.") from None
    fabric, planes = drill.topology, exercise.values["planes"]
    if fabric.planes < planes:
        raise NotYet(f"With planes: {fabric.planes}, two tiers do not hold {exercise.values['gpus']} GPUs.")
    if fabric.planes > planes:
        raise NotYet(f"The drill's fabric has {fabric.planes} planes, and fewer would do.")
    if (nic_gbps := fabric.planes * fabric.real_link_rate_bps / 1e9) != exercise.values["nic_gbps"]:
        raise NotYet(f"The drill's fabric stands for NICs of {nic_gbps:g}gbit, not {exercise.values['nic']}.")
    result = run_drill(drill, engine="virtual")
    source, destination, spine = (exercise.values[key] for key in ("source", "destination", "spine"))
    if ("blackhole", spine) not in ((event.kind, event.target) for event in result.events):
        raise NotYet(f"{spine} does not become a blackhole while the drill runs.")
    if (source, destination) not in ((f.source, f.destination) for each in result.series.traffic for f in each.flows):
        raise NotYet(f"Nothing is written from {source} to {destination}.")
    if result.verdict != "pass":
        raise NotYet(f"The drill does not pass: {'; '.join(_failures(result) or result.errors)}.")
    failed = {each.metric for each in run_drill(control, engine="virtual").checks if each.verdict != "pass"}
    if not failed:
        yield "The drill also passes when the NICs retire nothing, so it does not test that they do."
    elif failed.issubset(NOT_OF_TRAFFIC):
        yield f"Without retirement only {', '.join(sorted(failed))} fails. Bound what that does to the traffic too."


def _failures(result: DrillResult) -> list[str]:
    return [f"{each.metric} is {each.shown}, not {each.expected}" for each in result.checks if each.verdict != "pass"]
