"""The set-up and the check of the lesson `steer`."""

from mrclab import Lab
from mrclab.teaching.api import Exercise, Pick, Problems, ping, shell

_PING_HEADERS, _ETHERNET_BYTES, _TIMEOUT_S = 48, 14, 0.5


def variant(pick: Pick) -> dict[str, object]:
    (out, back), mtu = pick([(4, 2), (2, 4)]), pick(range(1400, 3000, 10))
    return {"out": out, "back": back, "mtu": mtu, "packet": mtu - 100, "data": mtu - 100 - _PING_HEADERS}


def set_up(lab: Lab, exercise: Exercise) -> None:
    shell(lab, f"r{exercise.values['out']}", f"ip link set r3 mtu {exercise.values['mtu']}")


def check(lab: Lab, exercise: Exercise) -> Problems:
    out, back, mtu, data = (exercise.values[key] for key in ("out", "back", "mtu", "data"))
    result = ping(lab, "a", "b", size=data, timeout_s=_TIMEOUT_S)
    if not result.answered or result.reply is None:
        yield f"A packet of {exercise.values['packet']} bytes must get through. {result.problem}"
        return
    for leg, middle in ((result, out), (result.reply, back)):
        # The hash may happen to choose the right switch, so that switch must act on a segment.
        if f"r{middle}" not in dict(leg.behaviours) or len(leg.nodes) != 4:
            way = " > ".join(leg.nodes)
            yield f"The {leg.packet} goes {way}. It needs a segment of r{middle}, and no detour."
            return
    # The smallest ping that is too long for the narrow link, with the headers that the student's route adds.
    added = len(result.hops[2].frame) - _ETHERNET_BYTES - data
    large = ping(lab, "a", "b", size=mtu + 1 - added, timeout_s=_TIMEOUT_S)
    if large.delivered:
        yield f"The link from r{out} to r3 has carried more than {mtu} bytes. Its MTU must stay as it was."
    elif (large.lost_at, large.cause) != ("a", "mtu"):
        yield f"a still sends packets that are too long. {large.problem}"
