"""Plays the demo's story on a lab, and says how the NIC reacted to each event."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mrclab.demo.story import Story
from mrclab.engines.scheduler import Steps
from mrclab.gauges.overload import OverloadGauge
from mrclab.gauges.readings import FlowReading
from mrclab.gauges.sampling import take_sample
from mrclab.lab import Lab
from mrclab.units import counted
from mrclab.workloads.driver import Driver
from mrclab.workloads.stream import Stream
from mrclab.workloads.write import WriteResult, summarise

PHASE_RTTS = 26
SAMPLE_RTTS = 2
SETTLING_RTTS = 12  # of each phase; its goodput is that of the rest


@dataclass(frozen=True)
class DemoState:
    """The write at one moment of the story."""

    event: str
    flow: FlowReading
    paths: list[dict[str, Any]]


@dataclass(frozen=True)
class Phase:
    event: str
    goodput_bps: float
    paths_in_use: int
    reaction: str


def run(lab: Lab, story: Story, show: Callable[[DemoState], None]) -> tuple[WriteResult, list[Phase]]:
    source, destination, switch = story.source.name, story.destination.name, story.switch.name
    acts: dict[str, Callable[[], object]] = {
        "all is well": lambda: None,
        f"{switch} stops forwarding": lambda: lab.fault("blackhole", switch),
    }
    if story.port is None:
        acts["it is repaired"] = lambda: lab.heal(switch)
    else:
        port = story.port.name
        acts[f"NIC port {port} goes down"] = lambda: lab.fault("down", port)
        acts["both are repaired"] = lambda: (lab.heal(switch), lab.heal(port))
    driver = Driver(lab)

    def tell(stream: Stream) -> Steps[list[Phase]]:
        phases, rtt_s = [], stream.rtt_s
        for event, act in acts.items():
            act()
            began, states = lab.now(), []
            for rtts in range(0, PHASE_RTTS + 1, SAMPLE_RTTS):
                yield began + rtts * rtt_s - lab.now()
                (flow,) = take_sample(lab, [stream]).flows[stream]
                states.append(DemoState(event, flow, lab.paths(source, destination)))
                show(states[-1])
            if stream.error:
                break
            first, last = states[SETTLING_RTTS // SAMPLE_RTTS], states[-1]
            in_use = sum(b["packets"] > a["packets"] for a, b in zip(first.paths, last.paths, strict=True))
            reaction = _reaction(rtt_s, stream.flows[0].near.take_events(), last, began)
            phases.append(Phase(event, last.flow.goodput_bps(since=first.flow), in_use, reaction))
        return phases

    with Stream(lab, source, destination) as stream:
        gauge = OverloadGauge(lab, driver)
        driver.start(stream)
        phases = driver.finish(tell(stream))
        return summarise(stream, gauge.read()), phases


def _reaction(rtt_s: float, events: list[dict[str, Any]], last: DemoState, began_s: float) -> str:
    """Told from the NIC's own records, not from the story."""

    def span(time_s: float) -> str:
        return f"{time_s / rtt_s:.1f} round trips"

    said = []
    if retired := [event for event in events if event["state"] == "ASSUMED_BAD"]:
        slowest_s = max(event["time_s"] - event["lost_at_s"] for event in retired)
        said.append(f"retired {counted(len(retired), 'EV')} in {span(slowest_s)}")
    if restored := [event for event in events if event["cause"] == "probed"]:
        said.append(f"took {counted(len(restored), 'EV')} back in {span(restored[-1]['time_s'] - began_s)}")
    if planes := sorted({path["plane"] for path in last.paths if not path["port_up"]}):
        said.append(f"dropped plane {', '.join(map(str, planes))}")
    return "; ".join(said)
