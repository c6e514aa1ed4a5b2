"""Records a training job on a packet engine."""

from dataclasses import replace

from mrclab.drills.matrix_recording import MatrixRecorder
from mrclab.jobs.training import Training
from mrclab.workloads.graph_traffic import GraphTraffic


class JobRecorder(MatrixRecorder):
    def _finish(self) -> None:
        traffic, load, series = self._traffic, self.planned.load, self.series
        assert isinstance(traffic, GraphTraffic) and isinstance(load, Training)
        series.job = load.series(self._lab.topology, traffic.walk.slowest)
        series.steps = [
            replace(step, start_s=self._since(step.start_s), end_s=self._since(step.end_s))
            for step in traffic.walk.steps
        ]
        for flow in series.flows:
            flow.finished_s = series.end_s if series.finished else None
            flow.ev_changes.sort(key=lambda change: change.time_s)
