"""Reads a topology from a shipped name, a file or inline keys, with settings laid over it."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mrclab.errors import BadInput, BadSetting
from mrclab.model.algorithms import ALGORITHM_KEYS, choice_text
from mrclab.model.topology import CLOS_KEYS, MAX_SLOW_RATE_BPS, Topology
from mrclab.reading.documents import Document, Location, read_document
from mrclab.reading.shipped import find_file
from mrclab.units import parse_rate
from nic_agent.policies.choice import join_choice

TopologySource = str | Path | Mapping[str, object] | Topology


def load_topology(source: TopologySource = "default", settings: Mapping[str, object] | None = None) -> Topology:
    """`settings` holds keys and values as a file would: `{"link_rate": "20mbit"}`."""
    if isinstance(source, Topology):
        if not settings:
            return source
        source = source.settings()
    if source == "default" and not settings:
        return Topology()  # which its file only spells out
    if isinstance(source, Mapping):
        document = Document("topology", dict(source))
    else:
        document = read_document(find_file(source, "topologies", "topology"))
    return topology_of(document, {}, {}, settings or {})


def topology_of(
    document: Document, stored: Mapping[str, object], origins: Mapping[str, str], settings: Mapping[str, object]
) -> Topology:
    """Lay a file's `stored` keys over the document, and then the user's `settings`. `origins` places the former."""
    if isinstance(document.data, dict):
        overridden: dict[Location, str] = {(key,): origin for key, origin in origins.items()}
        overridden |= {(key,): f"setting {key}={value}" for key, value in settings.items()}
        for (key,), origin in [*overridden.items()]:  # a mistake in one setting of an algorithm shows in its key
            overridden[(str(key).partition(".")[0],)] = origin
        document = replace(document, data=_laid_over(document.data, stored, settings), origins=overridden)
        keys = document.data
        if "links" in keys or "switches" in keys:
            for key in (key for key in CLOS_KEYS if key in keys and (key, str(keys[key])) != ("planes", "1")):
                raise document.error([key], f"{key} is for leaves and spines, and this fabric is drawn link by link")
        if "leaves" not in keys and isinstance(each := keys.get("hosts_per_leaf"), list) and each:
            keys["leaves"] = len(each)
        with suppress(BadInput):  # which the check of that key will report
            if parse_rate(keys.get("link_rate")) > MAX_SLOW_RATE_BPS:
                keys.setdefault("real_link_rate", keys["link_rate"])
                keys.setdefault("timers", "deployed")
    try:
        topology = document.validate(Topology)
    except BadSetting as error:
        raise document.error(error.location, str(error)) from None
    if "bfd" in settings and topology.idle_bfd:  # files that have it must still open, and `up` warns of them
        raise document.error(["bfd"], "BFD watches BGP sessions, and this fabric has none; add routing=bgp")
    return topology


def _laid_over(*layers: Mapping[str, object]) -> dict[str, object]:
    """A key like `congestion_control.gamma` adds a setting to the algorithm that has been chosen so far."""
    keys: dict[str, object] = {}
    for layer in layers:
        for key, value in sorted(layer.items(), key=lambda item: "." in str(item[0])):
            base, _, setting = str(key).partition(".")
            if not (setting and base in ALGORITHM_KEYS):
                keys[key] = value
            elif isinstance(chosen := choice_text(keys.get(base, getattr(Topology, base))), str):
                keys[base] = join_choice(chosen, {setting: value})
    return keys


def stored_topology(settings: Mapping[str, object]) -> Topology:
    """The fabric of a result, which must open without the plugins that it names."""
    return load_topology({key: value for key, value in settings.items() if key not in ALGORITHM_KEYS})


def parse_settings(assignments: Iterable[str]) -> dict[str, str]:
    """From `KEY=VALUE` arguments."""
    settings: dict[str, str] = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise BadInput(f"the setting '{assignment}' has no value; write it like link_rate=20mbit")
        settings[key.strip().replace("-", "_")] = value
    return settings
