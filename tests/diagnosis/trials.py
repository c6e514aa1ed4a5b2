"""The benchmark's trials, of which the tests run a part."""

import runpy
from pathlib import Path

_benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "map_trials.py"))
draw_faults, judge, full_load = _benchmark["draw_faults"], _benchmark["judge"], _benchmark["full_load"]
