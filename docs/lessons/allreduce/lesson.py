"""One host's link is slow, and the student chooses and orders a ring."""

from mrclab import Lab, time_collective
from mrclab.teaching.api import Exercise, NotYet, Pick, Problems, hide_faults

SIZE = 168 * 1024
HOP_BYTES = SIZE * 2 * (7 - 1) // 7  # what each of seven hosts sends to the next


def variant(pick: Pick) -> dict[str, str]:
    """h0 and h1 are never slow, because the page uses them. Host i shares its leaf with host i ^ 1."""
    slow = pick([3, 2, 4, 5, 6, 7])
    others = [host for host in range(8) if host // 2 != slow // 2]
    first = pick(others)
    second = pick([host for host in others if host // 2 != first // 2])
    rest = [host for host in others if host // 2 not in (first // 2, second // 2)]
    ring = [f"h{host}" for host in (first ^ 1, first, second, second ^ 1, slow ^ 1, *rest)]
    return {"slow": f"h{slow}", "first": ring[1], "second": ring[2], "ring": " ".join(ring)}


def set_up(lab: Lab, exercise: Exercise) -> None:
    lab.fault("rate", f"{exercise.values['slow']}:p0", "2.5mbit")
    hide_faults(lab)


def check(lab: Lab, exercise: Exercise) -> Problems:
    ring = _ring(lab, exercise)
    before = lab.port_counters()
    result = time_collective(lab, "allreduce", ring, SIZE)
    if not result.verified:
        raise NotYet(f"The all-reduce failed: {result.error}. Start the lesson again for a whole fabric.")
    # Headers, acknowledgements and a few resends come to much less than half a hop.
    hops = {
        port: round((now.tx_bytes - before[port].tx_bytes) / HOP_BYTES) for port, now in lab.port_counters().items()
    }
    if hops[f"{exercise.values['slow']}:p0"]:
        yield "The ring crosses the link that came up slow."
    for leaf in range(4):
        if (count := hops[f"p0-leaf{leaf}:spine0"]) > 1:
            yield f"The uplink of leaf{leaf} carried {count} of the ring's hops, so each had half its rate."


def _ring(lab: Lab, exercise: Exercise) -> list[str]:
    ring = [host for row in exercise.rows("ring.txt") for host in row]
    if ring[1:] and ring[-1] == ring[0]:  # written as a closed ring
        ring.pop()
    if unknown := [host for host in ring if host not in lab.hosts]:
        raise NotYet(f"ring.txt has {unknown[0]!r}, and the hosts are h0 to h7.")
    if len(ring) != 7 or len(set(ring)) != 7:
        raise NotYet(f"ring.txt must name seven hosts, each once. It has {' '.join(ring) or 'none'}.")
    first, second = exercise.values["first"], exercise.values["second"]
    if (first, second) not in zip(ring, [*ring[1:], ring[0]], strict=True):
        raise NotYet(f"In this ring {first} does not send to {second}.")
    return ring
