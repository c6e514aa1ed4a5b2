"""The acceptance test as one HTML file."""

from mrclab.diagnosis.acceptance.results import PairResult, Validation
from mrclab.model.topology import Topology
from mrclab.templating import render

_LABELLED_HOSTS = 24  # with more, the heat map's cells are too small for figures


def render_page(result: Validation, topology: Topology) -> str:
    full_bps = result.line_rate_bps or max((pair.goodput_bps for pair in result.pairs), default=0) or 1

    def shade(pair: PairResult) -> int:
        """The lightness of a cell, in percent: the slower, the paler."""
        return round(96 - 64 * min(1, pair.goodput_bps / full_bps) ** 2)

    return render(
        "validation.html.j2",
        result=result,
        topology=topology,
        pairs={(pair.source, pair.destination): pair for pair in result.pairs},
        full_bps=full_bps,
        shade=shade,
        labelled=len(result.hosts) <= _LABELLED_HOSTS,
    )
