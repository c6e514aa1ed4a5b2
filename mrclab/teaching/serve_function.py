"""The far end of `confinement.student_function`. It is run as a file, and so imports nothing of mrclab."""

import json
import os
import sys
import traceback
from functools import partial
from typing import Any


def serve() -> None:
    answers = os.fdopen(os.dup(1), "w")
    for fd in (1, 2):  # what the student prints must not pass for an answer
        os.dup2(os.open(os.devnull, os.O_WRONLY), fd)

    def tell(*message: object) -> None:
        print(json.dumps(message), file=answers, flush=True)

    def call_back(place: int, *arguments: object) -> Any:
        tell("call", place, *arguments)
        return json.loads(input())

    name, code, function = json.loads(input())
    try:
        exec(compile(code, name, "exec"), names := {"__name__": name.removesuffix(".py")})
        found: Any = names.get(function)
        tell(*(("result", None) if callable(found) else ("error", f"{name} has no function {function}.")))
        for line in sys.stdin:
            given = enumerate(json.loads(line))
            tell(
                "result", found(*(partial(call_back, at) if each["callable"] else each["value"] for at, each in given))
            )
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == name]
        place = f" at line {lines[-1]}" if lines else ""
        tell("error", f"{name} stopped{place}, with {type(error).__name__}: {error}")


if __name__ == "__main__":
    serve()
