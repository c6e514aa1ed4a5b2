"""A result in plain words, for the terminal, JUnit XML and pytest."""

from mrclab.results.result import NOT_MEASURED, Check, DrillResult, Measurement
from mrclab.units import format_time


def subject_as_run(measurement: Measurement, duration_s: float) -> str:
    """What was measured. A window that was planned past the end of the run is given as it was measured."""
    start_s, end_s = measurement.during_s
    if not start_s < duration_s < end_s * 0.999:
        return measurement.subject
    window = f"from {format_time(start_s)} to "
    return measurement.subject.replace(window + format_time(end_s), f"{window}the run's end")


def check_line(check: Check) -> str:
    cause = f": {check.cause}" if check.cause else ""
    measured = check.shown if check.verdict == NOT_MEASURED else f"measured {with_caveat(check)}"
    return f"{check.subject}: {measured}, expected {check.expected}{cause}"


def with_caveat(measurement: Measurement) -> str:
    return measurement.shown + (f" (but {measurement.caveat})" if measurement.caveat else "")


def doubts(result: DrillResult, option: str = "--slowdown") -> list[str]:
    """Why it is inconclusive, if it is."""
    if result.warnings:
        return [overload_line(result, option)]
    return ["The drill expects what this engine cannot measure."] * (result.verdict == "inconclusive")


def overload_line(result: DrillResult, option: str = "--slowdown") -> str:
    advice = f" Try {option} {result.suggested_slowdown:g}." if result.suggested_slowdown else ""
    return f"This machine, not the fabric, limited the run: {'; '.join(result.warnings)}.{advice}"


def explanation(result: DrillResult, option: str = "--slowdown") -> list[str]:
    """Why it did not pass."""
    lines = [check_line(check) for check in result.checks if check.verdict == "fail"] + result.errors
    return [*lines, *doubts(result, option)]
