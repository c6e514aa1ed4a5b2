"""Reads a student's work from a lab, and does it again in another."""

import re
import subprocess
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from mrclab import files
from mrclab.errors import BadInput
from mrclab.lab import Lab
from mrclab.model.edits import ManualEdit
from mrclab.reading.documents import MAX_BYTES, read_text
from mrclab.teaching.confinement import confined
from mrclab.teaching.progress import Work
from mrclab.teaching.tools import send_again, sent_by_hand

SCRIPT_LIMIT_S = 20  # for the commands of one node
# A daemon makes these again by itself. A route that uses a nexthop object is listed with its next hops spelt out.
_NO_WORK = re.compile(r"\bproto (bgp|zebra)\b|^the nexthop object")


def edits_of(lab: Lab) -> list[ManualEdit]:
    return [each for each in lab.edits() if not _NO_WORK.search(each.text)]


def read_work(
    lab: Lab, set_up: Collection[ManualEdit], folder: Path, names: Iterable[str]
) -> tuple[Work, list[ManualEdit]]:
    """With the changes that no command can repeat. `set_up` is what the lab's edits were at the start."""
    edits = edits_of(lab)
    work = Work(restored=sorted({each.node for each in set_up if each not in edits}), denied=lab.denied())
    own = [each for each in edits if each not in set_up or each.node in work.restored]
    for each in (each for each in own if each.repeatable):
        work.commands.setdefault(each.node, []).append(each.text)
    work.frames = {link: [frame.hex() for frame in frames] for link, frames in sent_by_hand(lab).items()}
    for name in names:
        with suppress(BadInput):  # as the check has said
            work.files[name] = read_text(folder / name, MAX_BYTES)
    return work, [each for each in own if not each.repeatable]


def write_files(work: Work, folder: Path) -> None:
    for name, text in work.files.items():
        if "\0" in name or folder.resolve() not in (path := (folder / name).resolve()).parents:
            raise BadInput(f"its file {name!r} lies outside its folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        files.write_text(path, text)


def repeat(lab: Lab, work: Work) -> list[str]:
    """In a lab that has just been set up. A command that fails does not stop the rest. Returns what went wrong."""
    troubles = []
    lab.restore_nodes(work.restored)
    for node, commands in work.commands.items():
        script = "\n".join(["exec >/dev/null 2>&1; failed=0", *(f"({each}) || failed=1" for each in commands)])
        try:
            if lab.run(node, confined(["sh", "-c", f"{script}\nexit $failed"]), SCRIPT_LIMIT_S).returncode:
                troubles.append(f"a command in {node} failed")
        except subprocess.TimeoutExpired:
            raise BadInput(f"its commands in {node} did not end in {SCRIPT_LIMIT_S} s") from None
    lab.allow()
    for target in work.denied:
        lab.deny(target)
    for link, frames in work.frames.items():
        send_again(lab, link, [*map(bytes.fromhex, frames)])
    return troubles
