"""Denials keep the NICs off parts of the fabric. The operator's and the map's are two lists."""

from collections.abc import Callable

from mrclab.engines.engine import Engine
from mrclab.model.conditions import Conditions
from mrclab.model.denials import check_denial


def deny(engine: Engine, target: str, owned: bool) -> None:
    names = [part.name for part in engine.layout.target(target).parts]
    for name in names:
        check_denial(engine.layout, name)
    owner = engine.owner() if owned else None

    def add(conditions: Conditions) -> None:
        for name in names:
            if owner is None:
                conditions.denial_owners.pop(name, None)
            elif name not in conditions.all_denied:
                conditions.denial_owners[name] = owner
        conditions.denied = [*dict.fromkeys([*conditions.denied, *names])]

    engine.change(add)


def drain_time_s(engine: Engine) -> float:
    """As long as the deepest queue takes to empty, at each of a path's four ports, and a round trip."""
    queues = zip(engine.layout.ports, engine.port_counters(), strict=True)
    deepest_s = max(counters.queue_bytes * 8 / (port.link.rate_bps or 1) for port, counters in queues)
    return 4 * deepest_s + engine.layout.topology.round_trip_s


def allow(engine: Engine, target: str) -> list[str]:
    aims = {part.name for part in engine.layout.target(target).parts}

    def lift(conditions: Conditions) -> list[str]:
        conditions.allow(lifted := [name for name in conditions.all_denied if aims & {"all", name}])
        return lifted

    return engine.change(lift)


def revise_map_denials(engine: Engine, revise: Callable[[list[str], list[str]], list[str]], owned: bool) -> None:
    owner = engine.owner() if owned else None

    def edit(conditions: Conditions) -> None:
        before = conditions.all_denied
        conditions.denied_by_map = revise(list(conditions.denied_by_map), list(conditions.denied))
        added = {name: owner for name in conditions.all_denied if owner and name not in before}
        owners = conditions.denial_owners | added
        conditions.denial_owners = {name: owners[name] for name in conditions.all_denied if name in owners}

    engine.change(edit)
