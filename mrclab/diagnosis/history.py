"""What successive maps show that no single one can: slow flaps, and that a part has stayed well."""

from dataclasses import dataclass, replace

from mrclab.diagnosis.findings import FabricMap, Finding

_MEMORY_MAPS = 10  # a part is forgotten once it has been well in this many maps in a row
_HOLD_MAPS = 2  # a part stays denied until it has been well in this many


@dataclass
class _Record:
    finding: Finding
    outages: int = 0
    well_for: int = 0  # maps


class History:
    def __init__(self) -> None:
        self._records: dict[str, _Record] = {}

    def add(self, latest: FabricMap) -> FabricMap:
        """The latest map, in which a part that keeps going down is flapping, whatever state it is in just now."""
        named = {finding.target: finding for finding in latest.faults}
        for target, finding in named.items():
            known = self._records.get(target)
            record = self._records.setdefault(target, _Record(finding))
            if finding.kind in ("dead", "flapping"):
                still_down = known is not None and not known.well_for and known.finding.kind == "dead"
                record.outages += max(finding.outages, 1) - still_down
                if still_down and not finding.outages:
                    record.outages = 1  # down for a whole map: dead, until it comes back and fails again
            record.finding, record.well_for = finding, 0
        for target, record in list(self._records.items()):
            record.well_for += latest.is_well(target)
            if record.well_for >= _MEMORY_MAPS:
                del self._records[target]
            elif record.outages > 1:
                detail = f"{record.outages} outages so far"
                named[target] = replace(
                    record.finding, kind="flapping", detail=detail, outages=record.outages, loss=None
                )
        return replace(latest, faults=list(named.values()))

    def on_probation(self) -> set[str]:
        """Parts that were faulty too recently to be trusted."""
        return {target for target, record in self._records.items() if record.well_for < _HOLD_MAPS}
