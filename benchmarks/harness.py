"""What the benchmarks share."""

import time
from collections.abc import Callable


def report(figure: str, measured: str, target: str = "", met: bool = True) -> None:
    print(f"{figure:48} {measured:50} {target}{'' if met else '  MISSED'}", flush=True)


def timed(action: Callable[[], object]) -> float:
    started = time.monotonic()
    action()
    return time.monotonic() - started
