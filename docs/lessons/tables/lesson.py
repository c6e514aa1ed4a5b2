"""The set-up and the check of the lesson `tables`."""

from itertools import permutations, product

from mrclab import Lab
from mrclab.teaching.api import Exercise, Pick, Problems, shell, trace

PLANES = range(4)


def variant(pick: Pick) -> dict[str, object]:
    """The page works in plane 0, so the two faults are in two of the others."""
    planes, sides = [1, 2, 3], [0, 1]
    plane, other = (planes.pop(pick(range(len(planes)))) for _ in range(2))
    leaf, wrong, forgetful, forgotten = pick(sides), pick(sides), pick(sides[::-1]), pick(sides)
    values = {"plane": plane, "leaf": leaf, "far": 1 - leaf, "spine": 1 - wrong, "wrong_spine": wrong}
    return {**values, "other_plane": other, "forgetful_spine": forgetful, "forgotten_leaf": forgotten}


def set_up(lab: Lab, exercise: Exercise) -> None:
    values = exercise.values
    tables = {}
    for plane, number in product(PLANES, (0, 1)):
        leaves = [f"via fe80::4d:2ff:fe0{plane}:{each} dev leaf{each}" for each in (0, 1)]
        spines = [f"via fe80::4d:3ff:fe0{plane}:{each} dev spine{each}" for each in (0, 1)]
        host = f"via fe80::4d:1ff:fe00:{number} dev h{number}"
        tables[f"p{plane}-spine{number}"] = {
            prefix: leaves[each] for each in (0, 1) for prefix in (_sid(plane, f"10{each}"), lab.address(f"h{each}"))
        }
        tables[f"p{plane}-leaf{number}"] = {
            **{_sid(plane, f"40{each}"): spines[each] for each in (0, 1)},
            _sid(plane, "800"): host,
            lab.address(f"h{number}"): host,
            lab.address(f"h{1 - number}"): f"nexthop {spines[0]} nexthop {spines[1]}",
        }
    plane, other, misled = values["plane"], values["other_plane"], tables["p{plane}-leaf{leaf}".format_map(values)]
    misled[_sid(plane, f"40{values['spine']}")] = misled[_sid(plane, f"40{values['wrong_spine']}")]
    del tables[f"p{other}-spine{values['forgetful_spine']}"][_sid(other, f"10{values['forgotten_leaf']}")]
    for switch, routes in tables.items():
        lines = [f"ip -6 route add {prefix} {way}" for prefix, way in routes.items()]
        shell(lab, switch, "\n".join([*lines, "ip -6 route add blackhole fcbb:bb00::/32"]))


def _sid(plane: int, digits: str) -> str:
    return f"fcbb:bb00:{plane}{digits}::/48"


def check(lab: Lab, exercise: Exercise) -> Problems:
    if "via" not in shell(lab, "p0-leaf0", "ip -6 route"):
        yield "The switches have no routes at all, as after a heal. 'mrclab heal --undo' brings them back."
        return
    lost = 0
    for (source, destination), plane, spine in product(permutations("01"), PLANES, (0, 1)):
        result = trace(lab, f"h{source}", f"h{destination}", plane, spine, timeout_s=0.5)
        path = f"From h{source} to h{destination} over plane {plane}, spine {spine}"
        switches = [f"p{plane}-{name}" for name in (f"leaf{source}", f"spine{spine}", f"leaf{destination}")]
        if not result.delivered:
            lost += 1
        elif result.nodes[:-1] != switches:
            yield f"{path}, a packet makes a detour: {' > '.join(result.nodes)}."
        elif [node for node, _ in result.behaviours] != switches:
            yield f"{path}, a packet arrives as {result.hops[-1].destination}: some switch did not shift it."
    if lost:
        yield f"Packets are lost on {lost} of the 16 ways between the two hosts. Find out where with 'mrclab trace'."
