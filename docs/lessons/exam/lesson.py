"""Four tasks that are marked apart. Each asks for something that the fabric's model does not have."""

from ipaddress import IPv6Address
from itertools import pairwise

from mrclab import Lab
from mrclab.teaching.api import Exercise, NotYet, Pick, Problems, attach_tenant, hide_faults, ping, shell, trace

TIMEOUT_S = 0.5
NODES = {f"{0x600 + number:04x}": f"r{number}" for number in range(1, 9)} | {"0801": "a", "0802": "b"}
CABLES = {frozenset(pair) for n in range(2, 6) for pair in (("r1", f"r{n}"), (f"r{n}", "r6"))}
CABLES |= {frozenset(("a", "r1")), frozenset(("r6", "b"))}


def variant(pick: Pick) -> dict[str, object]:
    middle = [2, 3, 4, 5]
    via, spare, slow, dead = (middle.pop(pick(range(len(middle)))) for _ in range(4))
    near = f"601:60{dead}:601:801::"
    cable, good, bad = pick(
        [(f"r{dead}:r6", near, f"601:60{dead}:606:60{dead}:601:801"), (f"r1:r{dead}", "601:801::", near)]
    )
    values = {"via": via, "spare": spare, "slow": slow, "dead": dead, "cable": cable, "good": good, "bad": bad}
    return values | {"function": f"e{pick(range(100, 1000))}", "net": f"10.{pick(range(200))}"}


def set_up(lab: Lab, exercise: Exercise) -> None:
    """Both faults hit only what goes towards b, so that they spoil no reply."""
    values = exercise.values
    lab.fault("blackhole", values["cable"], one_way=True)
    lab.fault("rate", f"r1:r{values['slow']}", "2mbit", one_way=True)
    hide_faults(lab)
    for site, switch in ((1, "r7"), (2, "r8")):
        attach_tenant(lab, f"red{site}", switch, "red", 10, f"{values['net']}.{site}")


def _steer(lab: Lab, exercise: Exercise) -> Problems:
    switch, sid = f"r{exercise.values['via']}", "fcbb:bb00:60{via}:{function}::".format_map(exercise.values)
    result = ping(lab, "a", "b", timeout_s=TIMEOUT_S)
    is_steered = any((hop.node, hop.destination) == (switch, sid) for hop in result.hops)
    if result.problem or not (is_steered and (switch, "End") in result.behaviours):
        yield f"a's ping for b is not answered by way of the End SID {sid}."


def _vpn(lab: Lab, exercise: Exercise) -> Problems:
    if not shell(lab, "r7", "ip link show type vrf"):
        raise NotYet("The VRFs are gone, as after a heal. 'mrclab heal --undo' brings them back.")
    result = ping(lab, "red1", f"{exercise.values['net']}.2.1", timeout_s=TIMEOUT_S)
    if result.problem or result.reply is None:
        yield "red1's ping for red2 is not answered."
    elif any(leg.hops[1].headers[0].version != 6 for leg in (result, result.reply)):
        yield "The tenant's packets cross from r7 to r8, or back, without SRv6."


def _ways(exercise: Exercise, name: str) -> list[tuple[str, list[str]]]:
    """Each container of a file, with the nodes that it names."""
    found = []
    for word in [word for row in exercise.rows(name) for word in row][:9]:
        try:
            groups = IPv6Address(word).exploded.split(":")
            nodes = ["a", *(NODES[group] for group in groups[2:] if group != "0000")]
        except (ValueError, KeyError):
            raise NotYet(f"{name} has {word!r}, which is no container of this fabric's uSIDs.") from None
        if groups[:2] != ["fcbb", "bb00"] or not {*map(frozenset, pairwise(nodes))} <= CABLES:
            raise NotYet(f"{word} does not name each node on its way, from r1 on.")
        found.append((word, nodes))
    return found


def _spray(lab: Lab, exercise: Exercise) -> Problems:
    used = [trace(lab, "a", "b", address=word, timeout_s=TIMEOUT_S) for word, _ in _ways(exercise, "spray.txt")]
    wanted = sorted(["r1", f"r{exercise.values[key]}", "r6", "b"] for key in ("via", "spare"))
    if sorted(each.nodes for each in used) != wanted or not all(each.delivered for each in used):
        yield "spray.txt does not hold exactly the ways to b that work at the full rate."


def _probes(lab: Lab, exercise: Exercise) -> Problems:
    if len(ways := _ways(exercise, "probes.txt")) != 2 or any(nodes[-1] != "a" for _, nodes in ways):
        raise NotYet("probes.txt must have two containers that lead back to a.")
    back = [trace(lab, "a", "a", address=word, timeout_s=TIMEOUT_S).delivered for word, _ in ways]
    cleared, crossed = ({*map(frozenset, pairwise(nodes))} for _, nodes in ways)
    if back != [True, False]:
        yield "The first probe must come back, and the second must be lost. A cable that was healed loses none."
    elif crossed - cleared != {frozenset(exercise.values["cable"].split(":"))}:
        yield "The two probes do not single out the cable that was dead when the exam began."


TASKS = {"steer": _steer, "vpn": _vpn, "spray": _spray, "probes": _probes}
