"""One reading of a lab: its port counters, carriers, and what its NICs report. The list of faults plays no part."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mrclab.gauges.sampling import take_sample
from mrclab.lab import Lab
from switch_agent.counters import PortCounters

MAX_PAIRS = 32  # asking a NIC for its paths takes time from its packets
EV_STATES = ("GOOD", "SKIP", "ASSUMED_BAD", "DENIED", "PORT_DOWN")


@dataclass(frozen=True)
class Reading:
    time_s: float
    ports: Sequence[PortCounters]  # by port id
    carriers: dict[str, bool]  # by link
    nics: dict[str, dict[str, Any]]  # by host; a NIC that does not answer is left out
    pairs: dict[tuple[str, str], list[str]]  # all that are writing data, with their transports
    paths: dict[tuple[str, str], list[dict[str, Any]]]  # of the first MAX_PAIRS of them that use MRC


def take_reading(lab: Lab) -> Reading:
    sample = take_sample(lab, nics=True)
    nics = {host: report.as_dict() for host, report in sample.nics.items()}
    names = {lab.address(host): host for host in lab.hosts}
    pairs = {
        (host, names[peer]): transports
        for host, report in sample.nics.items()
        for peer, transports in report.data_to.items()
        if peer in names
    }
    sprayed = [pair for pair, transports in pairs.items() if "mrc" in transports]
    paths = {pair: found for pair in sprayed[:MAX_PAIRS] if (found := lab.paths(*pair))[0]["sending"]}
    return Reading(sample.time_s, sample.ports, lab.instruments.carriers(), nics, pairs, paths)


def ev_state(path: dict[str, Any]) -> str:
    """One of EV_STATES, or SPARE."""
    if not path["port_up"]:
        return "PORT_DOWN"
    return "SPARE" if path["state"] == "GOOD" and not path["active"] else str(path["state"])
