"""The set-up and the check of the lesson `backup`."""

from mrclab import Lab
from mrclab.teaching.api import Exercise, Pick, Problems, ping, shell

_TIMEOUT_S = 0.5


def variant(pick: Pick) -> dict[str, object]:
    usual, spare = pick([(2, 4), (4, 2)])
    link = "fd01:603:604::" if spare == 4 else "fd01:602:603::"
    addresses = {"r3_address": f"{link}603", "spare_address": f"{link}60{spare}"}
    return {"usual": usual, "spare": spare, "function": f"e{pick(range(100, 1000))}", **addresses}


def set_up(lab: Lab, exercise: Exercise) -> None:
    """The routes that a link-state protocol would give if the link from the spare switch to r3 had a high cost."""
    usual, spare = exercise.values["usual"], exercise.values["spare"]
    beyond = "fd00:0:0:2::/64", "fcbb:bb00:603::/48", "fd01:603::/32"
    for node, via in (("r1", f"fd01:601:60{usual}::60{usual}"), (f"r{spare}", f"fd01:601:60{spare}::601")):
        shell(lab, node, "\n".join(f"ip -6 route replace {prefix} via {via}" for prefix in beyond))
    shell(lab, "r3", f"ip -6 route replace fd00:0:0:1::/64 via {exercise.values['spare_address']}")


def check(lab: Lab, exercise: Exercise) -> Problems:
    usual, spare = f"r{exercise.values['usual']}", f"r{exercise.values['spare']}"
    if faults := lab.faults():
        yield f"The check makes its own failure. First lift yours, with 'mrclab heal {faults[0].target}'."
        return
    with lab.fault("down", f"r1:{usual}"):
        repaired = ping(lab, "a", "b", timeout_s=_TIMEOUT_S)
    forced = {"End.X", "uA"} & {behaviour for node, behaviour in repaired.behaviours if node == spare}
    if repaired.delivered and not forced:
        yield f"{spare}'s own routes now use its costly link, as they do after a full heal. They must lead back to r1."
    elif repaired.problem:
        yield f"The link from r1 to {usual} was taken down. {repaired.problem}"
    elif exercise.values["function"] not in repaired.hops[1].destination.split(":"):
        yield f"The repair works, but the adjacency's number in it is not {exercise.values['function']}."
    elif (normal := ping(lab, "a", "b", timeout_s=_TIMEOUT_S)).problem:
        yield f"All links are up. {normal.problem}"
    elif normal.nodes != ["r1", usual, "r3", "b"]:
        yield f"With all links up, the ping goes {' > '.join(normal.nodes)}. The backup must wait for a failure."
