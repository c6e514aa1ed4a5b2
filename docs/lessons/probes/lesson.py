"""The student writes a mapper, which is tried on every single fault of a plane."""

from contextlib import nullcontext
from functools import partial
from random import SystemRandom

from mrclab import Lab
from mrclab.teaching.api import Exercise, Pick, Problems, hide_faults, student_function

FILE, SPINES = "mapper.py", range(4)


def variant(pick: Pick) -> dict[str, object]:
    """The page traces from leaf 0, so the fault is elsewhere."""
    plane = pick([1, 0, *range(2, 8)])
    link = f"p{plane}-leaf{pick([2, 1])}:spine{pick(SPINES)}"
    return {"plane": plane, "digit": plane or "", "link": link}  # addresses are printed without leading zeros


def set_up(lab: Lab, exercise: Exercise) -> None:
    lab.fault("blackhole", exercise.values["link"])
    hide_faults(lab)


def check(lab: Lab, exercise: Exercise) -> Problems:
    plane, link = f"p{exercise.values['plane']}", exercise.values["link"]
    kinds: list[list[str | None]] = [
        [None],
        [f"{host}:{plane}" for host in lab.hosts],
        [f"{plane}-leaf{leaf}" for leaf in range(3)],
        [f"{plane}-leaf{leaf}:spine{spine}" for leaf in range(3) for spine in SPINES],
        [f"{plane}-spine{spine}" for spine in SPINES],
    ]
    parts, answers = [part for kind in kinds for part in kind], {}
    SystemRandom().shuffle(parts)  # so that a program cannot know the answer by counting its calls
    with (
        student_function(lab, exercise, FILE, "locate") as locate,
        Lab.up(exercise.folder / "topology.yaml", engine="virtual") as copy,
    ):
        for part in parts:
            with copy.fault("blackhole", part) if part else nullcontext():
                answers[part] = locate(partial(_comes_back, copy, exercise.values["plane"]))
    for kind in kinds:
        for part in [part for part in kind if answers[part] not in (part, _from_the_other_end(part))][:1]:
            yield f"With {part or 'nothing'} dead, locate returned {answers[part]!r}."
    if exercise.rows("dead.txt") not in ([[link]], [[_from_the_other_end(link)]]):
        yield "dead.txt does not name the part that is dead in this lab."


def _comes_back(lab: Lab, plane: int, host: str, address: str) -> bool:
    with lab.nic(host) as nic:
        probes = nic.probe([(plane, address)])
        lab.sleep("1rtt")
        return nic.probe_results(probes) != [None]


def _from_the_other_end(part: str | None) -> str | None:
    """The uplink p1-leaf0:spine1 is also p1-spine1:leaf0."""
    if part is None or ":spine" not in part:
        return part
    plane, leaf, spine = part.replace(":", "-").split("-")
    return f"{plane}-{spine}:{leaf}"
