"""Rehearses the lessons that its arguments name, as LESSON[:SEED]. This is what the guest runs."""

import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
from warm import prepare, serve, warm_up

HANDED_IN = os.environ.get("HANDED_IN", "endx exam").split()  # in the guest it is slow, so not for every lesson


def take(lessons):
    from mrclab.errors import LabError
    from mrclab.teaching.catalogue import find_lesson
    from mrclab.teaching.rehearsal import rehearse

    with tempfile.TemporaryDirectory() as folder:
        program, (lifeline, held) = prepare(Path(folder)), os.pipe()
        if not (server := os.fork()):
            os.close(held)
            serve(Path(folder), lifeline)
            os._exit(0)
        for lesson in lessons:
            name, _, seed = lesson.partition(":")
            began = time.monotonic()
            try:
                for step in rehearse(find_lesson(name), int(seed) if seed else None, program, name in HANDED_IN):
                    print(f"{time.monotonic() - began:6.1f} s  {name}: {step}", file=sys.stderr, flush=True)
                print("passed", lesson, flush=True)
            except LabError as error:
                print("failed", error, flush=True)
        os.close(held)
        os.waitpid(server, 0)


if __name__ == "__main__":
    warm_up()
    take(sys.argv[1:])
