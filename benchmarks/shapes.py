"""On each [shape of fabric](topologies.md#other-shapes), the first host writes to the last. Goodput is a share of the
most that the graph carries between them, and headers leave a little less where a path needs a segment routing header.
Then each link of their paths that has an alternative, in the first plane, is broken under a verified write, by
`blackhole` and `down` in turn, and the fabric is mapped. As root, `kernel` in the place of `virtual` does the same on
the kernel engine.
"""

import argparse
from typing import NamedTuple

from benchmarks.harness import row
from mrclab import Driver, Lab, Stream, map_fabric
from mrclab.model.configs import peer_config
from mrclab.model.graph import Link
from mrclab.model.paths import paths_between

SHAPES = ("three-tier", "two-sites", "ring", "diamond", "cluster-c", "cluster-d")
SETTLING_RTTS, MEASURED_RTTS, OUTAGE_RTTS = 4, 8, 6


class Trial(NamedTuple):
    survived: bool
    named: list[str]  # by the map


def spare_links(lab: Lab) -> list[Link]:
    """Those between the first host and the last that some path avoids. Of planes that are alike, only the first's."""
    paths = paths_between(lab.layout, lab.layout.hosts[0], lab.layout.hosts[-1])
    crossed = [dict.fromkeys(port.link for port in path.ports) for path in paths]
    used = dict.fromkeys(link for links in crossed for link in links if link.plane == 0)
    return [link for link in used if not all(link in links for links in crossed)]


def goodput_share(lab: Lab) -> float:
    """Of a write from the first host to the last, against the most that the graph carries between them."""
    peer = peer_config(lab.layout, lab.layout.hosts[0], lab.layout.hosts[-1]).reach
    with Stream(lab, lab.hosts[0], lab.hosts[-1]) as stream:
        driver = Driver(lab)
        driver.start(stream)
        driver.run(lab.now() + SETTLING_RTTS * peer.rtt_s)
        (before,) = stream.read_flows()
        driver.run(lab.now() + MEASURED_RTTS * peer.rtt_s)
        share = stream.read_flows()[0].goodput_bps(since=before) / (peer.rate_bps or 1)
    return share if stream.verified_bytes and not stream.corrupt_bytes else 0.0


def lose(lab: Lab, link: Link, kind: str) -> Trial:
    """Break a link under a write, wait for the write to end, and map the fabric."""
    peer = peer_config(lab.layout, lab.layout.hosts[0], lab.layout.hosts[-1]).reach
    size = round(OUTAGE_RTTS * peer.rtt_s * (peer.rate_bps or 0) / 8)
    with Stream(lab, lab.hosts[0], lab.hosts[-1], size=size) as stream:
        driver = Driver(lab)
        driver.start(stream)
        driver.run(lab.now() + peer.rtt_s)
        with lab.fault(kind, link.name):
            driver.run()
            found = map_fabric(lab)
    named = [name for fault in found.faults for name in (fault.target, *fault.alternatives)]
    return Trial(stream.error is None and stream.verified_bytes == size, named)


def main(engine: str, shapes: list[str]) -> None:
    for shape in shapes:
        with Lab.up(shape, engine=engine, private=True) as lab:
            share = goodput_share(lab)
            links = spare_links(lab)
            trials = {link.name: lose(lab, link, ("blackhole", "down")[turn % 2]) for turn, link in enumerate(links)}
        died = [name for name, trial in trials.items() if not trial.survived]
        missed = {name: trial.named for name, trial in trials.items() if trial.named != [name]}
        outlived = f"{len(links) - len(died)} {died or ''}"
        named = f"{len(links) - len(missed)} {missed or ''}"
        counts = {"Links broken": len(links), "The write outlived": outlived, "The map named exactly": named}
        row({"Topology": f"`{shape}`", "Goodput": f"{share:.1%}", **counts})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=("kernel", "virtual"))
    parser.add_argument("shapes", nargs="*", metavar="TOPOLOGY", default=[*SHAPES])
    main(**vars(parser.parse_args()))
