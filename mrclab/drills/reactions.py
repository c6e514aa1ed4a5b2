"""The condition under which a drill denies or allows a part."""

from dataclasses import dataclass, replace
from typing import Annotated

from mrclab.drills.expectations import Expectation
from mrclab.drills.plan import Trigger
from mrclab.drills.scope import Scope, time_text
from mrclab.results.metrics.table import METRICS


@dataclass(frozen=True, kw_only=True)
class Condition(Expectation):
    """A metric and its threshold. One that takes a target is measured at the part itself, unless it is given one."""

    window: Annotated[str, time_text("how far back the metric looks")]

    def trigger(self, scope: Scope, part: str, hold_s: float, allows: bool) -> Trigger:
        for key in ("during", "against"):
            if getattr(self, key):
                raise scope.error(f"a condition looks at its last window, and takes no {key}", key)
        if self.at_least is None and self.at_most is None:
            raise scope.error("a condition needs a threshold: at_least or at_most")
        metric = METRICS.get(self.metric.lower())
        if metric and not metric.windowed:
            raise scope.error(f"{self.metric} is for the whole drill, so nothing can react to it", "metric")
        target = self.target or (part if metric and metric.source in ("ports", "paths") else None)
        question = replace(self, target=target).plan(scope, scope.traffic)
        bounds = (("at least", self.at_least), ("at most", self.at_most))
        words = " and ".join(f"{word} {bound}" for word, bound in bounds if bound is not None)
        window_s = scope.length(self.window, "window")
        return Trigger(question, window_s, hold_s, allows, f"when {question.metric} is {words}")
