"""The set-up and the check of the lesson `endx`."""

from itertools import pairwise

from mrclab import Lab
from mrclab.teaching.api import Exercise, Pick, Problems, ping, shell

_TIMEOUT_S = 0.5


def variant(pick: Pick) -> dict[str, object]:
    near, far = pick([(2, 4), (4, 2)])
    return {"near": near, "far": far, "function": f"c{pick(range(100, 1000))}"}


def set_up(lab: Lab, exercise: Exercise) -> None:
    """The link between r2 and r4 has a high cost, so each reaches the other through r1."""
    for own, other in ((2, 4), (4, 2)):
        prefixes = f"fcbb:bb00:60{other}::/48", f"fd01:60{other}::/32"
        shell(lab, f"r{own}", "\n".join(f"ip -6 route replace {each} via fd01:601:60{own}::601" for each in prefixes))
    shell(lab, "r3", "ip -6 route add fcbb:bb00:603:d6::/128 encap seg6local action End.DT6 table main dev sid")


def check(lab: Lab, exercise: Exercise) -> Problems:
    near, far = f"r{exercise.values['near']}", f"r{exercise.values['far']}"
    result = ping(lab, "a", "b", timeout_s=_TIMEOUT_S)
    if result.problem:
        yield result.problem
    elif (near, far) not in pairwise(result.nodes) or len(result.nodes) != 5:
        yield f"The ping goes {' > '.join(result.nodes)}, and not r1 > {near} > {far} > r3 > b."
    elif not {"End.X", "uA"} & {behaviour for node, behaviour in result.behaviours if node == near}:
        yield f"A route takes the ping from {near} to {far}, so other traffic can take that link too. Use End.X."
    elif not result.hops[1].destination.startswith(sid := "fcbb:bb00:60{near}:{function}:".format_map(exercise.values)):
        yield f"The ping reaches {near} as {result.hops[1].destination}, and the link's SID is to be {sid}:."
    elif result.hops[0].headers[0].segments_left is None:
        yield "The ping leaves a without an SRH, so PSP has nothing to remove. Give each segment an address of its own."
    elif (left := result.hops[3].headers[0].segments_left) is not None:
        yield f"The ping still has its SRH at r3, with Segments Left {left}. PSP acts only where that becomes 0."
