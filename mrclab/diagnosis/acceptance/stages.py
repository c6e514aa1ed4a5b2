"""Runs the stages in order, and sets aside what fails each."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import permutations

from mrclab.diagnosis.acceptance.capacity import Capacity, Pair
from mrclab.diagnosis.acceptance.jobs import check_bursts, check_collective
from mrclab.diagnosis.acceptance.links import LinkChecks
from mrclab.diagnosis.acceptance.load import check_balance, check_latency
from mrclab.diagnosis.acceptance.pairs import check_bandwidth
from mrclab.diagnosis.acceptance.results import STAGES, CheckResult, Stage, Validation
from mrclab.diagnosis.acceptance.validator import Validator
from mrclab.diagnosis.findings import Finding
from mrclab.errors import BadInput, suggest
from mrclab.lab import Lab
from mrclab.model.denials import denylist_entries
from mrclab.model.graph import Link
from mrclab.model.packet_limits import check_probes_can_tell_links_apart

Progress = Callable[[Stage, CheckResult], None]
_GROUP_PACKETS_PER_S = 20_000  # larger fabrics are loaded a group of hosts at a time


def validate(
    lab: Lab, *, until: str = "fabric", peers: int | None = None, progress: Progress | None = None
) -> Validation:
    """Run the stages up to `until`. With `peers`, each host writes to only that many others in each stage."""
    if until not in STAGES:
        raise BadInput(f"unknown stage '{until}'; {suggest(until, STAGES)}")
    if peers is not None and peers < 1:
        raise BadInput(f"a host cannot be tested against {peers} peers; give 1 or more")
    check_probes_can_tell_links_apart(lab.topology)
    started_s = stage_started_s = lab.now()
    run = _Run(lab, peers)
    try:
        for name, checks in zip(STAGES[: STAGES.index(until) + 1], (run.host, run.rack, run.fabric), strict=False):
            run.result.stages.append(stage := Stage(name, run.hosts))
            for check in checks():
                stage.checks.append(check)
                if progress is not None:
                    progress(stage, check)
            run.set_aside_hosts(stage)
            stage.seconds = lab.now() - stage_started_s
            stage_started_s = lab.now()
    finally:
        run.lift_denials()
    run.result.seconds = lab.now() - started_s
    if run.result.warnings and run.validator.slowdown > 1:
        run.result.suggested_slowdown = run.validator.slowdown
    return run.result


class _Run:
    def __init__(self, lab: Lab, peers: int | None) -> None:
        self.hosts = [*lab.instruments.agents()]  # those that are still in
        self.validator = Validator(lab)
        self._lab, self._layout, self._peers = lab, lab.layout, peers
        self._links = LinkChecks(self.validator)
        self._denied: list[str] = []
        self.result = Validation(
            lab.name, lab.hosts, lab.topology.line_rate_bps, [], [], self._links.results, self._links.map.unobserved
        )

    def host(self) -> Iterator[CheckResult]:
        stopped = {host: agent.state for host, agent in self._lab.instruments.agents().items() if agent.trouble}
        faults = [Finding(host, "dead", f"its NIC agent is {state}") for host, state in stopped.items()]
        yield CheckResult("NICs", f"{len(self.hosts) - len(stopped)} of {len(self.hosts)} are running", faults)
        yield from self._parts([link for link in self._layout.links if link.to_host], [])

    def rack(self) -> Iterator[CheckResult]:
        """All switches and their links are checked here, since a rack's own traffic may cross them."""
        yield from self._parts([link for link in self._layout.links if not link.to_host], self._switches_and_planes())
        self._leave_out_parts()
        racks = [rack for rack in self.validator.capacity.racks(self.hosts) if len(rack) > 1]
        yield check_bandwidth(self.validator, self._pairs(racks, lambda pair: True), self.result.pairs)
        yield self._in_groups("stragglers", check_collective, [group for rack in racks for group in self._groups(rack)])

    def fabric(self) -> Iterator[CheckResult]:
        racks = self.validator.capacity.racks(self.hosts)
        rack_of = {host: number for number, rack in enumerate(racks) for host in rack}
        pairs = self._pairs([self.hosts], lambda pair: rack_of[pair[0]] != rack_of[pair[1]])
        yield check_bandwidth(self.validator, pairs, self.result.pairs)
        # Neighbours in a ring come from different racks, so that its traffic crosses the spines.
        groups = self._groups(sorted(self.hosts, key=lambda host: racks[rack_of[host]].index(host)))
        yield self._in_groups("latency under load", check_latency, groups)
        yield self._in_groups("plane balance", check_balance, groups)
        yield self._in_groups("stragglers", check_collective, groups)
        yield self._in_groups("bursts", check_bursts, groups)
        # A part that was set aside is known to be bad, and a stray packet that it loses is no news.
        set_aside = {part for stage in self.result.stages for part in stage.set_aside}
        yield self._links.errors({*self._links.results, *self._switches_and_planes(), "all"} - set_aside)

    def set_aside_hosts(self, stage: Stage) -> None:
        """A host goes if it, or one of its own links, has failed."""
        failed = {fault.target.partition(":")[0] for fault in stage.faults}
        self.hosts = [host for host in self.hosts if host not in failed]
        stage.set_aside += [host for host in stage.hosts if host not in self.hosts]

    def lift_denials(self) -> None:
        if self._denied:
            self._lab.revise_map_denials(lambda own, _: [name for name in own if name not in self._denied])

    def _switches_and_planes(self) -> list[str]:
        planes = (f"p{plane}" for plane in range(self._lab.topology.planes))
        return [*(switch.name for switch in self._layout.switches), *planes]

    def _parts(self, links: list[Link], others: list[str]) -> Iterator[CheckResult]:
        targets = [*(link.name for link in links), *others]
        yield self._links.cabling(links)
        yield self._links.probes(targets)
        yield self._links.rates(targets)
        yield self._links.errors(targets)

    def _leave_out_parts(self) -> None:
        """Keeps the traffic that follows off the uplinks and switches that failed."""
        stage = self.result.stages[-1]
        failed = [self._deniable(name) for fault in stage.faults for name in (fault.target, *fault.alternatives)]
        stage.set_aside += dict.fromkeys(failed)

        def add(own: list[str], operators: list[str]) -> list[str]:
            self._denied = [name for name in stage.set_aside if name not in own]
            return own + self._denied

        self._lab.revise_map_denials(add, owned=True)
        self.validator.capacity = Capacity(self._layout, self._lab.denied())
        self.hosts = self.validator.capacity.connected(self.hosts)

    def _deniable(self, target: str) -> str:
        """Where the switches choose the way, NICs can only avoid a whole plane."""
        try:
            denylist_entries(self._layout, target)
        except BadInput:
            return f"p{self._layout.target(target).links[0].plane}"
        return target

    def _pairs(self, groups: list[list[str]], wanted: Callable[[Pair], bool]) -> list[Pair]:
        pairs = []
        for group in groups:
            steps: dict[str, list[str]] = {host: [] for host in group}
            for first, second in sorted(permutations(range(len(group)), 2), key=lambda p: (p[1] - p[0]) % len(group)):
                if wanted(pair := (group[first], group[second])) and len(steps[pair[0]]) != self._peers:
                    steps[pair[0]].append(pair[1])
                    pairs.append(pair)
        return pairs

    def _groups(self, hosts: Sequence[str]) -> list[Sequence[str]]:
        """Even groups of two or more, each as much as the machine can be asked to run at once."""
        if len(hosts) < 2:
            return []
        count = min(math.ceil(len(hosts) / self.validator.senders_within(_GROUP_PACKETS_PER_S)), len(hosts) // 2)
        return [hosts[len(hosts) * index // count : len(hosts) * (index + 1) // count] for index in range(count)]

    def _in_groups(
        self, name: str, check: Callable[[Validator, Sequence[str]], CheckResult], groups: list[Sequence[str]]
    ) -> CheckResult:
        checks = [self.validator.confirmed(partial(check, self.validator, group)) for group in groups]
        if len(checks) < 2:
            return checks[0] if checks else CheckResult(name, "there are no two hosts to run it on", skipped=True)
        shown, group = max(zip(checks, groups, strict=True), key=lambda each: (len(each[0].faults), each[0].doubts))
        return CheckResult(
            name,
            f"{shown.summary} ({group[0]} to {group[-1]}, one of {len(groups)} groups)",
            [fault for each in checks for fault in each.faults],
            {"groups": [{"hosts": list(hosts), **each.figures} for each, hosts in zip(checks, groups, strict=True)]},
            list(dict.fromkeys(doubt for each in checks for doubt in each.doubts)),
            all(each.skipped for each in checks),
        )
