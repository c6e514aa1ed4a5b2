"""Drills: traffic, a timeline of faults, and expectations that give a verdict.

`load_drill` checks a file against its fabric and builds nothing; `run_drill` runs it. What a file may hold is in three
tables: `traffic.KINDS`, `timeline.ACTIONS` and `metrics.METRICS`.
"""

from mrclab.drills.drill import Drill, load_drill
from mrclab.drills.runner import run_drill
from mrclab.results.result import DrillResult
from mrclab.results.stored import load_result
from mrclab.results.tables import load_tables

__all__ = ["Drill", "DrillResult", "load_drill", "load_result", "load_tables", "run_drill"]
