"""Runs the cases against one host's NIC."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from mrclab.diagnosis.conformance.bench import Bench
from mrclab.diagnosis.conformance.cases import CASES, Observation
from mrclab.errors import BadInput, suggest
from mrclab.lab import Lab


class CaseResult(NamedTuple):
    name: str
    section: str
    sends: str
    observations: list[Observation]  # none if the NIC does not offer what it is about

    @property
    def verdict(self) -> str:
        if not self.observations:
            return "not offered"
        return "pass" if all(each.holds for each in self.observations) else "fail"


def conform(lab: Lab, host: str, tester: str | None = None, only: Sequence[str] = ()) -> Iterator[CaseResult]:
    """The packets leave from `tester`, whose own NIC takes no part. Each result comes as soon as it is known."""
    node = lab.layout.host(host)
    others = [lab.layout.host(tester)] if tester else lab.layout.hosts
    if (sender := next((each for each in others if each is not node), None)) is None:
        raise BadInput(f"the packets must come from another host than {node.name}")
    for name in (name for name in only if name not in CASES):
        raise BadInput(f"no case is named '{name}'; {suggest(name, CASES)}")
    for name in only or CASES:
        case, qpn = CASES[name], 0x1000 + lab.seed() % 0x100000
        with ExitStack() as stack:
            observations = [*case.run(Bench(lab, node, sender, qpn, case.first_psn, stack))]
        yield CaseResult(name, case.section, case.sends, observations)
