"""Tables from `mrclab drill`. Each function is one measurement, and its docstring is the method on its page."""

import argparse
import json
import re
from typing import Any

from benchmarks.harness import JOBS, mrclab, row
from mrclab.reading.shipped import full_size_drills, shipped_names

Result = dict[str, Any]


def run(engine: str, *arguments: str) -> list[Result]:
    jobs = () if engine == "kernel" else ("--jobs", str(JOBS))
    results: list[Result] = json.loads(mrclab("drill", *arguments, "--engine", engine, "--json", *jobs))["drills"]
    return results


def labelled(result: Result) -> dict[str, str]:
    """The figures that the drill gives a label, without the rates and times of slow motion."""
    figures = (each for each in (*result["checks"], *result["measurements"]) if each["label"])
    measured = (each for each in figures if each["measured"] is not None or each["unfinished"])
    return {each["label"]: _without_slow_motion(each["shown"]) for each in measured}


def _without_slow_motion(shown: str) -> str:
    if time := re.fullmatch(r".* \((.* rtt), (.*) at real scale\)", shown):
        return f"{time[2]} ({time[1]})"
    return re.sub(r" \([^()]*b/s\)$", "", shown)


def in_words(result: Result) -> str:
    return "; ".join(f"{label}: **{shown}**" for label, shown in labelled(result).items())


def show(results: list[Result]) -> None:
    for each in results:
        verdict = "" if each["verdict"] == "pass" else f" Its verdict is `{each['verdict']}`."
        row({"Drill": f"`{each['name']}`", "Claim": each["claim"] + verdict, "Figures": in_words(each)})


def shipped() -> None:
    """These are the figures of one run of each shipped drill on the virtual engine, as `mrclab drill --all` gives them.
    Each passes unless its row says otherwise. To pass is to keep the drill's own claim, which need not match a
    published figure. A drill's file names its published source, if it has one.

    In the failure drills, every host sends across the spines at full rate, and there are only as many uplinks as
    hosts. So each lost link costs bandwidth, where the paper's "no effect" is of a small share of a large fabric. A
    drill's bound is nine tenths of what the remaining capacity allows. Keep these limits in mind too:

    - The weakest plane [sets MRC's pace](#path-selectors). On two planes of four spines, the loss of one spine leaves
      3/4 of the rate and not 7/8.
    - `incast-victim` passes only with [rules that the lab has added](additions.md).
    - In `random-loss` the lab keeps far more than hardware did. It does not model whatever limited the hardware.
    - In `slow-link`, packets are held so long that a few are given up for lost, and their path is retired until they
      arrive.
    - `latency` is no forecast. The round trip and its split between hosts and links are inputs, and the split was
      chosen with the published figures in view.
    - `nic-port` leaves out the time that hardware takes to [remap a port](baselines.md#timers).
    - In slow motion, faults come far more thickly than in production. A whole drill stands for milliseconds.
    """
    show(run("virtual", *(name for name in shipped_names("drills") if name != "tcp")))


def trimming() -> None:
    """**Trimming on and off.** In `incast-no-trim`, seven senders write 8 MiB each to one host. Its control turns
    trimming on. Recovery is slow in both, because all seven start with a full window, and each resend waits its turn
    at the receiver's ports.
    """
    on, off = (labelled(run("virtual", "incast-no-trim", *options)[0]) for options in (["--control"], []))
    for label in on:
        row({"Figure": label, "Trimming on": on[label], "Trimming off": off[label]})


def tcp() -> None:
    """**TCP.** The drill `tcp` uses Linux's own TCP, so it needs the kernel engine."""
    show(run("kernel", "tcp"))


def full_size() -> None:
    """These drills test what OpenAI's announcement of MRC says, on the shipped topology `supercomputer`. Each runs
    with `mrclab drill NAME --engine flow`, so the figures are a model's. Its control, which `--control` runs, takes
    away the mechanism or the fault, and must fail.
    """
    names = [name for name in full_size_drills() if name != "month"]
    for own, control in zip(run("flow", *names), run("flow", *names, "--control"), strict=True):
        changes = ", ".join(f"`{each}`" for each in control["changes"])
        cells = {"Claim": own["claim"], "Figures": f"{own['verdict']}; {in_words(own)}"}
        row({"Drill": f"`{own['name']}`", **cells, "Control": f"{changes}: {control['verdict']}; {in_words(control)}"})


if __name__ == "__main__":
    MEASUREMENTS = {each.__name__: each for each in (shipped, trimming, tcp, full_size)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=MEASUREMENTS)
    MEASUREMENTS[parser.parse_args().name]()
