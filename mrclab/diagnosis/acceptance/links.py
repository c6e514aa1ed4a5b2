"""The checks of cables and switches: cabling, probes, rates and error counters."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from mrclab.diagnosis.acceptance.results import CheckResult, LinkResult
from mrclab.diagnosis.acceptance.validator import ATTEMPTS, Validator
from mrclab.diagnosis.counters import Balance, lasting
from mrclab.diagnosis.findings import UNEXPLAINED, FabricMap, Finding
from mrclab.diagnosis.mapper import Mapper
from mrclab.gauges.sampling import take_sample
from mrclab.model.graph import Link
from mrclab.units import counted, format_rate

_ANYWHERE = "all"


class LinkChecks:
    """One look at the whole fabric serves every stage: only that tells a dead leaf from its hosts' links."""

    def __init__(self, validator: Validator) -> None:
        self._lab, self._layout = validator.lab, validator.lab.layout
        self._first_balances, self._first_damaged = self._read_counters()
        self._reported: Counter[str] = Counter()
        self._heard, lit = self._lab.instruments.discover_cabling()
        self._miswired = {port.link for port, peer in self._heard.items() if peer is not port.peer}
        self._miswired |= {peer.link for port, peer in self._heard.items() if peer is not port.peer}
        self.map = self._survey()
        self.results = {
            link.name: LinkResult(
                link.name,
                self._heard[link.lower].name if link.lower in self._heard else None,
                link.lower in lit,
                self.map.rates_bps.get(link.name),
            )
            for link in self._layout.links
        }
        # Probes die on a miswired cable, which the cabling check has explained better.
        self._found = [each for each in self.map.faults if not self._miswired.issuperset(self._links(each.target))]
        self._explained = self._miswired | {link for each in self._found for link in self._links(each.target)}
        self._owners = self._owners_of_errors()

    def cabling(self, links: Collection[Link]) -> CheckResult:
        right = [link for link in links if any(self._heard.get(port) is port.peer for port in link.ports)]
        faults = [self._miswiring(link) for link in links if link in self._miswired]
        silent = [link for link in links if link not in self._miswired and link not in right]
        faults += [Finding(link.name, "dead", "no frame crosses it") for link in silent if link not in self._explained]
        summary = f"{len(right)} of {len(links)} cables lead where the plan says"
        return CheckResult("cabling", summary + (f"; {len(silent)} are silent" if silent else ""), faults)

    def probes(self, targets: Collection[str]) -> CheckResult:
        faults = [self._with_carrier(each) for each in self._found if each.target in targets and each.kind != "slow"]
        slow = {each.target for each in self._found if each.kind == "slow"}  # for the check of rates to judge
        well = sum(self.map.is_well(target) or target in slow for target in targets)
        return CheckResult("probes", f"{well} of {len(targets)} parts are steady and lose nothing", faults)

    def rates(self, targets: Collection[str]) -> CheckResult:
        faults = [each for each in self._found if each.target in targets and each.kind == "slow"]
        rates_bps = [rate_bps for target, rate_bps in self.map.rates_bps.items() if target in targets]
        doubts = self._doubts(targets)
        if not rates_bps and not faults:
            return CheckResult("link rate", "no link's rate could be measured", doubts=doubts, skipped=True)
        summary = f"{len(rates_bps)} links at {format_rate(min(rates_bps, default=0))} or more"
        if faults:
            summary = f"{counted(len(faults), 'slow part')}; {len(rates_bps)} links measured"
        check = CheckResult("link rate", summary, faults, {"lowest_bps": min(rates_bps, default=None)})
        return replace(check, doubts=doubts)

    def errors(self, targets: Collection[str]) -> CheckResult:
        """What has gone missing on these parts since the test began, and has not yet been reported."""
        balances, damaged = self._read_counters()
        totals: Counter[str] = Counter()
        for part, count in lasting(self._first_balances, balances).items():
            if (owner := self._owners.get(part, part)) is not None:
                totals[owner] += count
                if part in self.results:
                    self.results[part].errors = count
        # A NIC cannot tell where a packet was damaged. Unless probes have found a lossy part, no part is named.
        lossy = [each.target for each in self._found if each.kind in ("lossy", "dead", UNEXPLAINED)]
        totals[lossy[0] if len(lossy) == 1 else _ANYWHERE] += (damaged - self._first_damaged).total()
        counts = {target: count for target, count in (totals - self._reported).items() if target in targets}
        self._reported.update(counts)
        faults = [Finding(t, "lossy", f"frames lost or damaged: {n:,}") for t, n in counts.items() if t != _ANYWHERE]
        if _ANYWHERE in counts and not lossy:
            hosts = ", ".join(damaged - self._first_damaged)
            detail = f"{counted(counts[_ANYWHERE], 'packet')} reached {hosts} with a bad iCRC"
            faults.append(Finding(_ANYWHERE, UNEXPLAINED, detail))
        elif _ANYWHERE in counts:
            faults += [each for each in self._found if each.target in lossy and each.target not in counts]
        total = sum(counts.values())
        return CheckResult(
            "error counters", counted(total, "new error") if total else "no new errors", faults, {"errors": total}
        )

    def _doubts(self, targets: Collection[str]) -> list[str]:
        """Why the map could not judge some of these parts, unless they are merely behind a fault."""
        reasons = dict.fromkeys(self.map.unobserved[target] for target in targets if target in self.map.unobserved)
        if not reasons or self.map.faults:
            return self.map.warnings if reasons else []
        return self.map.warnings or [f"a part was not observed: {reason}" for reason in reasons]

    def _read_counters(self) -> tuple[list[Balance], Counter[str]]:
        """Two readings of the ports, so that a packet in flight is not taken for lost, and each NIC's iCRC errors."""
        first, last = take_sample(self._lab), take_sample(self._lab, nics=True)
        damaged = Counter({host: nic.frames.icrc_errors for host, nic in last.nics.items()})
        return [Balance(self._layout, each.ports) for each in (first, last)], damaged

    def _owners_of_errors(self) -> dict[str, str | None]:
        """By part, the known fault that its missing packets belong to. None where they are only late.

        A switch drops what it cannot send over a dead link, through no fault of its own.
        """
        owners: dict[str, str | None] = {}
        named = [each for each in self._found if each.kind != UNEXPLAINED]
        for fault in (*map(self._miswiring, self._miswired), *named):
            for link in self._links(fault.target):
                if fault.kind == "slow":
                    owners.setdefault(link.name, None)
                    continue
                owners[link.name] = fault.target
                if fault.kind != "lossy":
                    owners |= dict.fromkeys((port.node.name for port in link.ports), fault.target)
        return owners | {fault.target: fault.target for fault in named if fault.kind != "slow"}

    def _survey(self) -> FabricMap:
        mapper = Mapper(self._lab)
        for _ in range(ATTEMPTS):
            if not ((found := mapper.survey()).warnings and found.unobserved):
                break
        return found

    def _miswiring(self, link: Link) -> Finding:
        ends = {**{peer: port for port, peer in self._heard.items()}, **self._heard}
        port = link.lower if link.lower in ends else link.upper
        detail = f"{port.name} leads to {ends[port].name}, not to {port.peer.name}"
        if ends.get(port.peer) is ends[port].peer:
            detail += f"; it is swapped with {ends[port].link.name}"
        return Finding(link.name, "miswired", detail)

    def _with_carrier(self, fault: Finding) -> Finding:
        if fault.kind == "dead" and not any(self.results[link.name].carrier for link in self._links(fault.target)):
            return replace(fault, detail="it has no carrier")
        return fault

    def _links(self, target: str) -> tuple[Link, ...]:
        return self._layout.target(target).links
