"""What a reader must know to make sense of a run's figures, though no check asks about it."""

from collections.abc import Iterator

from mrclab.model.weak_planes import WeakPlane, weakest_plane
from mrclab.results.metrics.fabric import worst_moments
from mrclab.results.metrics.table import METRICS
from mrclab.results.questions import Facts, Selection
from mrclab.results.timer_notes import timer_notes
from mrclab.results.units import rate_in_words
from mrclab.results.wording import seconds
from mrclab.units import counted, format_time

_SETTLING_RTTS = 4  # after a start or an event
_NOTABLE = 0.001  # of a job's time


def notes_on(facts: Facts, duration_s: float) -> list[str]:
    notes = [*_uneven_planes(facts, duration_s), *_cost_of_probes(facts), *timer_notes(facts, duration_s)]
    return [*notes, *_on_jobs(facts), *_on_repairs(facts)]


def _on_jobs(facts: Facts) -> Iterator[str]:
    for name, job in ((each.name, each.job) for each in facts.series.traffic if each.job):
        if "tp" in job.fabric_bytes:
            advice = "Set the topology's gpus_per_server to tp or a multiple of it."
            yield f"The tensor parallelism of {name} crosses the fabric, which real jobs avoid. {advice}"
        if job.shrink != 1:
            yield f"The sizes and times of {name} were divided by {job.shrink:,.10g}. The fabric's latency was not."


def _on_repairs(facts: Facts) -> Iterator[str]:
    for each in facts.series.traffic:
        if (month := each.month) and month.waited_s > _NOTABLE * (each.end_s - each.start_s):
            spares = f"The fabric has {counted(month.spares, 'spare server')}, which are those that no job uses."
            yield f"{each.name} waited {format_time(month.waited_s)} for repairs. {spares}"


def _uneven_planes(facts: Facts, duration_s: float) -> Iterator[str]:
    selectors = {(each.path_selection or "weighted").split()[0] for each in facts.series.traffic}
    if not selectors - {"weighted"} or facts.series.fabric:  # the flow engine has a note of its own
        return
    found: list[WeakPlane] = []
    for _, gone in worst_moments(Selection(None, None, (0.0, duration_s)).view(facts)):
        found += filter(None, [weakest_plane(facts.layout, gone)] if gone else [])
    if found:
        weak = min(found, key=lambda each: each.even_share)
        yield (f"The timeline makes the planes uneven: {weak}. The selector 'weighted' would load each as it can.")


def _cost_of_probes(facts: Facts) -> Iterator[str]:
    """Sets the first map beside the time just before it, if nothing else happened in either."""
    first = next((each for each in facts.events if each.action == "map"), None)
    if first is None or not (start_s := first.details.get("start_s", 0.0)) < first.time_s:
        return
    topology, goodput = facts.layout.topology, METRICS["goodput"]
    if (during := Selection(None, None, (start_s, first.time_s)).measure(goodput, facts)) is None:
        return
    changes = [each.time_s for each in facts.events if each.time_s < first.time_s]
    changes += [
        time_s for each in facts.series.traffic for time_s in (each.start_s, each.end_s) if time_s < first.time_s
    ]
    calm_s = max(changes, default=0.0) + _SETTLING_RTTS * topology.round_trip_s
    note = "The map's probes share the links with the traffic, and take some of its goodput"
    if before := Selection(None, None, (calm_s, start_s)).measure(goodput, facts):
        was, then = (rate_in_words(rate, topology.line_rate_bps, "") for rate in (before, during))
        note += f": that was {was} before the first map began at {seconds(start_s)}, and {then} while it ran"
    yield note + "."
