"""Three cables lose packets, and the student takes their spines out of ECMP."""

from mrclab import Lab, Nic
from mrclab.teaching.api import Exercise, Pick, Problems, hide_faults

SPINES = range(10)
QPS = 96  # with their fixed seeds, these hash onto every spine that is in a route
PATIENCE_S = 120


def variant(pick: Pick) -> dict[str, object]:
    good = [*SPINES]
    bad = sorted(good.pop(pick(range(len(good)))) for _ in range(3))
    cables = {f"cable{number}": f"p0-leaf{pick([1, 0])}:spine{spine}" for number, spine in enumerate(bad)}
    return {"bad": " ".join(map(str, bad)), "good": good[0], **cables}


def set_up(lab: Lab, exercise: Exercise) -> None:
    for number in range(3):
        lab.fault("loss", exercise.values[f"cable{number}"], "20%")
    hide_faults(lab)


def check(lab: Lab, exercise: Exercise) -> Problems:
    bad = {int(spine) for spine in exercise.values["bad"].split()}
    for leaf, (source, destination) in enumerate([("h0", "h1"), ("h1", "h0")]):
        with lab.nic(source) as sender, lab.nic(destination) as receiver:
            used, completed = _write(lab, sender, receiver, leaf, bad)
        if bad.intersection(used):
            yield f"Some QPs from {source} to {destination} are still sent to the spine of a bad cable."
        elif unused := [f"spine{spine}" for spine in SPINES if spine not in (*used, *bad)]:
            yield f"No QP from {source} to {destination} uses {' or '.join(unused)}, where the cables are good."
        elif not completed:
            yield f"Some writes from {source} to {destination} do not complete: their packets or ACKs are lost."


def _write(lab: Lab, sender: Nic, receiver: Nic, leaf: int, bad: set[int]) -> tuple[list[int], bool]:
    """Send one packet on each QP. Return the spines to which the leaf sent any, and whether all arrived at once."""

    def sent_bytes() -> list[int]:
        counters = lab.port_counters()
        return [counters[f"p0-leaf{leaf}:spine{spine}"].tx_bytes for spine in SPINES]

    source, target, before = sender.register(1024), receiver.register(1024), sent_bytes()
    qps = [lab.connect(sender, receiver, transport="roce", seed=seed)[0] for seed in range(QPS)]
    for qp in qps:
        qp.post_write(source, target.address, target.key)
    done, deadline = 0, lab.now() + PATIENCE_S
    while True:
        done += sum(completion.ok for completion in sender.poll(timeout_s=0.1))
        used = [spine for spine, count in enumerate(sent_bytes()) if count - before[spine] >= 1024]
        is_stuck = lab.now() > deadline or any(qp.counters()["timeouts"] > 2 for qp in qps)
        if done == QPS or bad.intersection(used) or is_stuck:
            return used, done == QPS
