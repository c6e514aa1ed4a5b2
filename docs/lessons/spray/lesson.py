"""Some uplinks are slow, and the student pins a write to the best four paths."""

from mrclab import Lab, write
from mrclab.teaching.api import Exercise, NotYet, Pick, Problems, hide_faults

PLANES, SPINES = range(4), range(3)


def variant(pick: Pick) -> dict[str, object]:
    """Each plane has a fast EV, and plane 0 a second one."""
    values: dict[str, int] = {}
    for plane in PLANES:
        fast = (plane + pick(SPINES)) % 3
        values |= {f"fast{plane}": 256 * plane + fast, f"slow{plane}": 256 * plane + (fast + 1) % 3}
    values["spare"] = (values["fast0"] + 2) % 3
    fast_evs = sorted(ev for name, ev in values.items() if not name.startswith("slow"))
    return {**values, "fast": " ".join(map(str, fast_evs))}


def set_up(lab: Lab, exercise: Exercise) -> None:
    for path in lab.paths("h0", "h1"):
        if path["ev"] not in _fast(exercise):
            lab.fault("rate", f"p{path['plane']}-leaf0:spine{path['spine']}", "2mbit", one_way=True)
    hide_faults(lab)


def check(lab: Lab, exercise: Exercise) -> Problems:
    words = [word for row in exercise.rows("evs.txt") for word in row]
    if unknown := set(words) - {str(256 * plane + spine) for plane in PLANES for spine in SPINES}:
        raise NotYet(f"evs.txt has {min(unknown)!r}, which is no EV from h0 to h1.")
    if len(set(words)) != 4:
        raise NotYet(f"evs.txt has {len(set(words))} of the EVs, and should have four.")
    if not (result := write(lab, "h0", "h1", "128KiB", pinned_evs=[*map(int, set(words))])).verified:
        raise NotYet(f"A write on those EVs failed: {result.error}.")
    used = [path for path in lab.paths("h0", "h1") if path["packets"]]
    if (ports := len({path["plane"] for path in used})) != 4:
        yield f"Those four EVs leave h0 by only {ports} of its ports, and a port is no faster than one path."
    if slow := sum(path["ev"] not in _fast(exercise) for path in used):
        yield f"The uplinks of {slow} of those EVs were slow when the lesson began."


def _fast(exercise: Exercise) -> list[int]:
    return [int(ev) for ev in exercise.values["fast"].split()]
