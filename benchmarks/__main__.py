"""Runs the named measurements, and rewrites their parts of the manual. With no name, it lists them.

`timed` names all that depend on the machine, which must then be idle. `repeatable` names all the others.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import EXIT_FINDINGS, ROOT, note, python_of
from benchmarks.pages import Output, stored_outputs, write_pages
from benchmarks.parts import PAGES, PARTS, RELEASE, Part

GROUPS = {
    "timed": [name for name, part in PARTS.items() if part.is_timed],
    "repeatable": [name for name, part in PARTS.items() if not part.is_timed],
}
PATHS = {
    "RELEASE": f"a checkout of release {RELEASE}; by default, one is made from git in a temporary folder",
    "HTSIM": "the program htsim_uec, built from github.com/ultraethernet/uet-htsim at 40ccb05",
    "VTRAIN": "a folder with vTrain's step times, as one-server.csv and many-servers.csv",
}


def paths_in(part: Part) -> list[str]:
    return [word for word in part.line.split() if word in PATHS]


def list_parts() -> None:
    outputs = stored_outputs()
    for page in PAGES:
        print(f"docs/{page.file}")
        for heading, parts in page.sections.items():
            for part in parts:
                took = f"{outputs[part.line].seconds} s" if part.line in outputs else "not run"
                options = [f"--{word.lower()}" for word in paths_in(part) if word != "RELEASE"]
                needs = ", ".join(filter(None, ("an idle machine" * part.is_timed, part.needs, *options)))
                print(f"  {part.name:16}{heading:30}{took:>8}  {needs}".rstrip())


def machine() -> str:
    from nic_agent import compiled

    names = re.findall(r"model name\s*: (.*)", info.read_text()) if (info := Path("/proc/cpuinfo")).exists() else []
    system = f"{platform.system()} {platform.release().partition('-')[0]}, Python {platform.python_version()}"
    transport = "interpreted" if compiled.OBSTACLE else "compiled"
    return f"{os.cpu_count()} cores ({[*names, platform.machine()][0]}), {system} and the {transport} transport"


def measure(part: Part, paths: dict[str, Path]) -> Output | None:
    """None if it broke off. One that is not timed is charged its CPU time, which other load leaves alone."""
    module, *arguments = (str(paths.get(word, word)) for word in part.line.split())
    command, lines = [sys.executable, "-X", "utf8", "-m", f"benchmarks.{module}", *arguments], []
    clock = time.monotonic if part.is_timed else lambda: os.times().children_user + os.times().children_system
    started_s = clock()
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, encoding="utf-8") as process:
        for line in process.stdout or ():
            print(line, end="", flush=True)
            lines.append(line)
    if process.returncode not in (0, EXIT_FINDINGS):
        return None
    markdown = "".join(lines).strip() + (f"\n\nMeasured with {machine()}." if part.is_timed else "")
    return Output(markdown, max(1, round(clock() - started_s)))


def unpack_release(folder: Path) -> Path:
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def run(parts: list[Part], paths: dict[str, Path]) -> list[str]:
    """Return the names of those that broke off. The pages are written after each, so an interruption loses little."""
    broken = []
    with ExitStack() as stack:
        if any("RELEASE" in paths_in(part) for part in parts):
            release = paths.get("RELEASE") or unpack_release(Path(stack.enter_context(TemporaryDirectory())))
            python_of(release)  # its set-up is no part of a measurement's time
            paths = paths | {"RELEASE": release}
        for part in parts:
            note(f"\n{part.name}: {part.command}")
            if output := measure(part, paths):
                write_pages({part.line: output})
            else:
                broken.append(part.name)
    return broken


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--text", action="store_true", help="rewrite the pages' methods and commands, and run nothing")
    parser.add_argument("--jobs", type=int, metavar="N", help="processes, if nothing is timed; by default one a core")
    for word, meaning in PATHS.items():
        parser.add_argument(f"--{word.lower()}", type=Path, metavar="PATH", help=meaning)
    options = parser.parse_args()
    names = dict.fromkeys(each for name in options.names for each in GROUPS.get(name, [name]))
    if unknown := [name for name in names if name not in PARTS]:
        parser.error(f"no measurement is named {', '.join(unknown)}; give no name to list them")
    paths = {word: path.resolve() for word in PATHS if (path := getattr(options, word.lower()))}
    for name in names:
        for word in paths_in(PARTS[name]):
            if not (paths[word].exists() if word in paths else word == "RELEASE"):
                parser.error(f"{name} needs --{word.lower()}: {PATHS[word]}")
    if options.jobs:
        os.environ["BENCHMARK_JOBS"] = str(options.jobs)
    if options.text:
        write_pages({})
    elif not names:
        list_parts()
    elif broken := run([PARTS[name] for name in names], paths):
        sys.exit(f"These broke off, and keep their old figures: {', '.join(broken)}")


if __name__ == "__main__":
    main()
