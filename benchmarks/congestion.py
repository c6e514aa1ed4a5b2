"""Incast with and without trimming, an overloaded link, ECN rebalancing, a slow link, and flows that share nothing."""

import json
import time

from benchmarks.harness import Traffic, report
from mrclab import Lab

SETTLE_RTTS, WINDOW_RTTS = 20, 40
SENDERS = ["h0", "h1", "h2", "h4", "h5", "h8", "h9"]
OVERLOAD_S = 60


def incast(trimming: bool) -> None:
    with Lab.up("incast", {"trimming": trimming}, private=True) as lab, Traffic(lab) as traffic:
        for sender in SENDERS:
            traffic.start(sender, "h15")
        traffic.start("h6", "h14")
        traffic.run(SETTLE_RTTS)
        *shares, victim = traffic.goodputs(WINDOW_RTTS)
        count = {
            name: traffic.total(name, slice(len(SENDERS)))
            for name in ("packets", "trimmed", "timeouts", "retirements", "recovered", "recovery_s")
        }
    jain = sum(shares) ** 2 / len(shares) / sum(share**2 for share in shares)
    recovery = count["recovery_s"] / max(count["recovered"], 1) / lab.topology.round_trip_s
    met = sum(shares) >= 0.88 and jain >= 0.95 and victim >= 0.9
    measured = f"{sum(shares):.1%}, Jain {jain:.3f}, victim {victim:.1%}"
    report(f"7:1 incast, trimming {trimming}", measured, "88%, 0.95, 90%" * trimming, met or not trimming)
    measured = f"{count['timeouts']:.0f} timeouts, {count['retirements']:.0f} EVs retired"
    report("", measured, "0, 0" * trimming, not trimming or count["timeouts"] + count["retirements"] == 0)
    report("", f"{count['trimmed'] / count['packets']:.1%} trimmed, recovery in {recovery:.1f} rtt")


def overloaded_link() -> None:
    """The queue is read from the qdisc, not from the count that is being checked."""
    port = "p0-leaf3:h7"
    with Lab.up(private=True) as lab, Traffic(lab) as traffic:
        for sender in ("h0", "h2"):
            traffic.start(sender, "h7", congestion_control="fixed")
        for label, length_s in ((f"{OVERLOAD_S} s of overload", OVERLOAD_S), ("after a flap", 10)):
            traffic.run(SETTLE_RTTS)
            before, started, deepest = lab.port_counters(), time.monotonic(), 0
            while time.monotonic() - started < length_s:
                traffic.run(1)
                shown = lab.run("p0-leaf3", ["tc", "-s", "-j", "qdisc", "show", "dev", "h7"]).stdout
                deepest = max(deepest, json.loads(shown)[0]["backlog"])
            after, elapsed_s = lab.port_counters(), time.monotonic() - started
            share = (after["h7:p0"].rx_bytes - before["h7:p0"].rx_bytes) * 8 / elapsed_s / 10e6
            fill, trims = deepest / lab.topology.queue_bytes, after[port].trims - before[port].trims
            measured = f"{share:.1%} of its rate, queue {fill:.1%}, {trims} trims"
            report(f"a trimming link: {label}", measured, "97%, 100% + stubs", share >= 0.97 and fill <= 1.02)
            lab.fault("reboot", port, "0.5s").wait()


def rebalance() -> None:
    """The pinned flow fills one uplink in each plane, which the first flow had been using too."""
    with Lab.up(private=True) as lab:
        pinned = [path["ev"] for path in lab.paths("h1", "h6") if path["spine"] == 0]
        with Traffic(lab) as traffic:
            traffic.start("h1", "h6", pinned_evs=pinned)
            traffic.run(SETTLE_RTTS / 2)
            (second_alone,) = traffic.goodputs(WINDOW_RTTS / 2)
        with Traffic(lab) as traffic:
            traffic.start("h0", "h7")
            traffic.run(SETTLE_RTTS / 2)
            (alone,) = traffic.goodputs(WINDOW_RTTS / 2)
            traffic.start("h1", "h6", pinned_evs=pinned)
            traffic.run(SETTLE_RTTS)
            first, second = traffic.goodputs(WINDOW_RTTS)
        kept = first / alone, second / second_alone
        report(
            "a flow pinned onto another's paths", f"they keep {kept[0]:.1%} and {kept[1]:.1%}", "90%", min(kept) >= 0.9
        )

        with Traffic(lab) as traffic:
            traffic.start("h0", "h7")
            with lab.fault("rate", "p0-leaf0:spine1", "1mbit"):
                traffic.run(SETTLE_RTTS / 2)
                cost = 1 - traffic.goodputs(WINDOW_RTTS)[0] / alone
            report("a leaf-spine link at a tenth", f"costs {cost:.1%}", "5%", cost < 0.05)
            traffic.start("h1", "h6")
            traffic.run(SETTLE_RTTS)
            cost = 1 - min(traffic.goodputs(WINDOW_RTTS)) / alone
            report("two flows that share leaves but no host", f"the slower loses {cost:.1%}", "3%", cost <= 0.03)


if __name__ == "__main__":
    incast(trimming=True)
    incast(trimming=False)
    overloaded_link()
    rebalance()
