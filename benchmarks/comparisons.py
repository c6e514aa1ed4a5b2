"""Tables from `mrclab compare`. Each function is one measurement, and its docstring is the method on its page."""

import argparse
import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.harness import JOBS, ROOT, mrclab, row, say

Table = list[dict[str, str]]
_NO_FIGURES = ("design", "capacity left", "additions", "traffic")
_LINK = {"at": "5rtt", "target": "p0-leaf0:spine1"}
_PORT = {"at": "5rtt", "fault": "down", "target": "h0:p0"}
EVENTS: dict[str, list[dict[str, Any]]] = {
    "none": [],
    "a spine is drained": [{"at": "5rtt", "deny": "p0-spine1"}],
    "an uplink goes down": [_LINK | {"fault": "down"}],
    "that uplink goes silent": [_LINK | {"fault": "blackhole"}],
    "a spine goes silent": [{"at": "5rtt", "fault": "blackhole", "target": "p0-spine1"}],
    "a sender's port is down for 5 ms": [_PORT | {"for": "50s"}],
    "that port is down for good": [_PORT],
}
TRANSFER = {
    "topology": {"planes": 4, "leaves": 4, "spines": 4, "hosts_per_leaf": 4, "timers": "deployed"},
    "duration": "120h",
    "end_early": True,
    "traffic": [{"permutation": "all", "size": "16MiB"}],
    "report": [{"metric": "completion_time", "label": "transfer"}],
}


def compare(line: str, engine: str = "virtual", folder: Path = ROOT) -> Table:
    """The command's own table, whose columns are two spaces or more apart."""
    printed = mrclab("compare", *line.split(), "--engine", engine, "--jobs", str(JOBS), folder=folder)
    headings, *rows = (re.split(" {2,}", each) for each in printed.partition("\n\n")[0].splitlines())
    return [dict(zip(headings, cells, strict=True)) for cells in rows]


def show(table: Table, *headings: str) -> None:
    for cells in table:
        row({"Design": f"`{cells['design']}`"} | {each[0].upper() + each[1:]: cells[each] for each in headings})


def collectives() -> None:
    """**Collectives.** This is the bus bandwidth on 2 leaves × 4 spines × 4 hosts a leaf, in virtual time, from
    `mrclab compare DRILL --designs mrc,roce-1qp,roce-16qp,roce-ar --loss 0,0.1%,1% --seeds 3`.

    - Collisions set the rate of RoCE's ring. With one QP, two of a leaf's four flows usually share a link, and the
      whole ring runs at their pace. With 16, the rate follows the number of flows on the busiest link.
    - Any loss hurts the ring, because each host has so little under way that the ring waits for every resend. Long
      writes lose less, as the drill `random-loss` shows.
    - Sixteen RoCE QPs bear loss better than one. They share one window, so going back costs a sixteenth of it.
    - The all-to-all is kind to hashing. Three of a host's seven peers are under its own leaf, so the spines are far
      from full, and its many flows spread well.
    - RoCE's slow all-to-all runs are timeouts. A lost last packet draws no NAK, and the timer must outlast the queues.
      Real clusters wait [far longer](#timers).
    """
    for drill, words in (("ecmp-ring", "an all-reduce of 16 MiB"), ("ecmp-alltoall", "an all-to-all of 32 MiB")):
        table = compare(f"{drill} --designs mrc,roce-1qp,roce-16qp,roce-ar --loss 0,0.1%,1% --seeds 3")
        for design in dict.fromkeys(each["design"] for each in table):
            cells = {f"{each['loss']} loss": each["bus bandwidth"] for each in table if each["design"] == design}
            row({f"`{drill}`, {words}": f"`{design}`", **cells})


def failures() -> None:
    """**Failures.** Hosts write across the spines at full rate, and one link, spine or port fails. The figures are
    from `mrclab compare DRILL --seeds 3` in virtual time. A stall is the longest that a receiver waited for any QP.
    MRC's stalls are at real scale. BGP's timers are not slowed, so its stalls are in real time, and the two must not
    be divided. In `mrc-all-planes` the fault is in every plane, so that MRC loses the same share as RoCE.

    RoCE has 16 QPs, so that every spine carries some. A write needs every message in turn, so its healthy QPs run dry
    once they are far ahead of a stuck one. No routing protocol finds a silent spine. In `nic-port`, RoCE's one plane
    gives the NIC one port, so its QPs have nothing to move to.
    """
    for drill in ("link-down", "link-silent", "spine-silent", "nic-port"):
        for cells in compare(f"{drill} --seeds 3"):
            stalls = [cell for heading, cell in cells.items() if heading.startswith("longest stall") and cell != "-"]
            goodput = next(cell for heading, cell in cells.items() if heading.startswith("goodput"))
            figures = {"Longest stall": "".join(stalls) or "-", "Goodput afterwards": goodput}
            outcome = re.sub(", fails .*", "", cells["traffic"])  # the drill's bounds are for MRC as it is written
            row({"Drill": f"`{drill}`", "Design": f"`{cells['design']}`", **figures, "Traffic": outcome})


def pfc() -> None:
    """`mrclab compare pfc-victim --seeds 3` runs a 7:1 incast across the spines of `cluster-d`, beside a victim that
    writes to another host under the same leaf. The rates are from round trip 150 to 300, in virtual time.

    With one QP, RoCE's range is wide, because the victim's hash may keep it off every link of the incast. DCQCN has
    not settled in these runs: with one QP it has cut too far, and with eight the buffers are still full from the start.
    """
    designs = "mrc,roce-pfc,roce-dcqcn,roce-pfc-8qp,roce-dcqcn-8qp,roce-ar"
    show(compare(f"pfc-victim --designs {designs} --seeds 3"), "the victim", "the incast", "drops")


def timers() -> None:
    """Sixteen hosts on four planes each write 16 MiB across the spines, with `timers: deployed`, which are
    [those of real clusters](baselines.md#timers). One event comes after five round trips. A cell is the time until the
    last write ends, from `mrclab compare` with three seeds in virtual time.

    Whatever RoCE has sent into a dead link is lost. If that includes a QP's last packets, the QP waits for its
    timeout, which takes seconds. MRC's wait at a lost port is the time that its NIC takes to remap, which is an input.
    """
    with TemporaryDirectory() as folder:
        for event, timeline in EVENTS.items():
            Path(folder, "event.yaml").write_text(json.dumps(TRANSFER | {"timeline": timeline}))
            line = "event.yaml --designs mrc,roce-dcqcn-three-tier-8qp,roce-ar --seeds 3"
            table = [each for each in compare(line, folder=Path(folder)) if each["design"] != "mrc-all-planes"]
            row({"Event": event, **{f"`{each['design']}`": each["transfer"] for each in table}})


def weak_plane() -> None:
    """**One weak plane.** `mrclab compare weak-plane` runs each selector on four planes of two spines, in virtual
    time. MRC's own selector loads all planes evenly and has one window for them all, so the weakest plane sets the
    pace. A slow plane can then cost more than a missing one.
    """
    table = compare("weak-plane")
    show(table, *(each for each in table[0] if each not in _NO_FIGURES))


def tiers() -> None:
    """**Planes or tiers.** `mrclab compare planes-or-tiers` runs MRC on eight planes of two tiers, and on one plane
    of three tiers with the same hosts and NIC rate. First an uplink fails, and later a NIC's port. Only two of the
    leaf's four hosts send, so three uplinks still carry them.
    """
    table = compare("planes-or-tiers")
    show(table, *(each for each in table[0] if each not in _NO_FIGURES))


def month() -> None:
    """The drill `month` trains Llama 3 405B on 131,072 GPUs for 30 days at [published failure rates](months.md), with
    a checkpoint of 100 s every 10 minutes and restarts of 5 minutes. The rates of link flaps that operators report lie
    far apart, so three are tried:
    `mrclab compare month --engine flow --seeds 3 --vary timeline.link_mtbf=82y,11y,1.5y`. This is a model.

    Every design meets the same crashes, and those and the checkpoints take far more than the network does. Most of
    what RoCE loses comes from NIC links that stay down until a QP gives up. Most of what MRC loses comes from NICs
    that die.
    """
    table = compare("month --seeds 3 --vary timeline.link_mtbf=82y,11y,1.5y", "flow")
    names = {"timeline.link_mtbf": "a link flaps every", "by the network": "restarts by the network"}
    table = [{names.get(heading, heading): cell for heading, cell in each.items()} for each in table]
    show(table, "a link flaps every", "lost to the network", "effective time", "restarts by the network")
    if doubted := sorted({f"`{each['design']}`" for each in table if each.get("beyond the model", "-") != "-"}):
        say(f"The engine flagged runs of {', '.join(doubted)} as beyond its model.")


if __name__ == "__main__":
    MEASUREMENTS = {each.__name__: each for each in (collectives, failures, pfc, timers, weak_plane, tiers, month)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=MEASUREMENTS)
    MEASUREMENTS[parser.parse_args().name]()
