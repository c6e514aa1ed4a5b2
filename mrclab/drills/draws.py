"""Draws a drill's faults from its rates, for an engine that plays them one by one."""

from dataclasses import replace

from mrclab.drills.drill import Drill
from mrclab.drills.plan import planned_fault
from mrclab.errors import BadInput
from mrclab.model.groups import members_of

MAX_PLAYED = 50_000  # on average
MAX_IN_A_MONTH = 3_000_000


def check_draws(drill: Drill) -> None:
    most = MAX_IN_A_MONTH if drill.is_month else MAX_PLAYED
    if (count := sum(rate.expected(drill.layout) for rate in drill.rates)) > most:
        limit = f"the limit is {most:,}" + " unless a job has checkpoint or restart" * (not drill.is_month)
        raise BadInput(f"{drill.name} would have about {count:,.0f} faults, and {limit}; raise an mtbf, or shorten it")


def with_drawn_faults(drill: Drill) -> Drill:
    timeline = [*drill.timeline]
    for rate in drill.rates:
        members = members_of(drill.layout, rate.among)
        for start_s, end_s, member in rate.draw(len(members)):
            timeline += [planned_fault(rate.fault(drill.layout, name), start_s, end_s) for name in members[member]]
    return (
        replace(drill, timeline=sorted(timeline, key=lambda event: event.start_s), rates=()) if drill.rates else drill
    )
