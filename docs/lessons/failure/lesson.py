"""A link and a spine are silent, and the student drains exactly those."""

from mrclab import Lab
from mrclab.teaching.api import Exercise, Pick, Problems, check_drained, hide_faults


def variant(pick: Pick) -> dict[str, str]:
    plane, leaf, spine = pick([1, 2]), pick([2, 1, 0]), pick([1, 0, 2, 3])
    return {
        "link": f"p{plane}-leaf{leaf}:spine{spine}",
        "link_spine": f"p{plane}-spine{spine}",
        "host": f"h{leaf}",
        "spine": f"p{3 - plane}-spine{pick(range(4))}",
    }


def set_up(lab: Lab, exercise: Exercise) -> None:
    lab.fault("blackhole", exercise.values["link"])
    lab.fault("blackhole", exercise.values["spine"])
    hide_faults(lab)


def check(lab: Lab, exercise: Exercise) -> Problems:
    return check_drained(lab, exercise.values["link"], exercise.values["spine"])
