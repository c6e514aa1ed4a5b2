"""What a page shows of a run on the flow engine, whose hosts and links may be too many to draw one by one."""

from functools import partial

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.ticker import MaxNLocator

from mrclab.reports.canvas import ALARM, COLOURS, Canvas, Plot, Table, draw
from mrclab.results.metrics import arrays
from mrclab.results.questions import Facts, Selection
from mrclab.results.rate_series import FabricUse
from mrclab.results.result import DrillResult
from mrclab.results.units import rate_in_words, show_share
from mrclab.units import format_size, format_time

MOST_NAMED = 10
_POINTS = 300  # of a distribution
_COLUMNS = 400  # of a heat map. More leaves share them, and the worst shows


def large_plots(result: DrillResult) -> list[Plot]:
    if (use := result.series.fabric) is None:
        return []
    drawn = (
        draw("Goodput over the hosts", partial(_over_hosts, result)),
        draw("Uplinks lost, by leaf and plane", partial(_lost, use)),
        draw("Use of the uplinks, by leaf and plane", partial(_used, use)),
    )
    return [*filter(None, drawn)]


def worst_tables(result: DrillResult) -> list[Table]:
    if (use := result.series.fabric) is None:
        return []
    has_qps = any(link.qps is not None for link in use.busiest)
    links = [[link.name, show_share(link.busy), *[str(link.qps)] * has_qps] for link in use.busiest]
    busiest = Table(
        "The busiest link of each of the busiest switches", ["Port", "Busy for", *["QPs at the end"] * has_qps], links
    )
    return [table for table in (_slowest_flows(result), _slowest_senders(result), busiest) if table.rows]


def _host_rates(result: DrillResult, side: str, of: str | None = None) -> tuple[arrays.Hosts, arrays.Values]:
    return arrays.host_rates(Selection(of, None, (0.0, result.duration_s)).view(Facts.of(result)), side)


def _over_hosts(result: DrillResult, canvas: Canvas) -> str | None:
    for traffic in result.series.traffic[: len(COLOURS)]:
        if len(rates := np.sort(_host_rates(result, "receivers", traffic.name)[1])) > 1:
            ranks = np.unique(
                np.concatenate([np.linspace(1, len(rates), _POINTS), np.geomspace(1, len(rates), _POINTS)]).round()
            )
            shares = 100 * rates[ranks.astype(int) - 1] / (result.line_rate_bps or 1)
            canvas.line([shares[0], *shares], [0, *(100 * ranks / len(rates))], traffic.name, drawstyle="steps-post")
    canvas.axes.set(ylim=(0, 102), xlabel="% of line rate", ylabel="% of receivers")
    return (
        "The share of the receiving hosts that got no more, each over the time that it had traffic."
        if canvas.legend
        else None
    )


def _lost(use: FabricUse, canvas: Canvas) -> str | None:
    if not (lost := 1 - use.left.array).any():
        return None
    _heat_map(canvas, lost, ALARM, 0, float(lost.max()))
    return "The most that a leaf's uplinks were short of their rate at any time, through faults and denials."


def _used(use: FabricUse, canvas: Canvas) -> str | None:
    if not (used := use.use.array).any():
        return None
    _heat_map(canvas, used, COLOURS[4], min(float(used.min()), float(used.max()) - 0.01), float(used.max()))
    return "What a leaf sent to its spines over the run, as a share of what its uplinks carry when they are healthy."


def _heat_map(canvas: Canvas, shares: arrays.Values, colour: str, low: float, high: float) -> None:
    planes, leaves = shares.shape
    columns = np.maximum.reduceat(shares, np.arange(0, leaves, -(-leaves // _COLUMNS)), axis=1)
    fading = LinearSegmentedColormap.from_list("share", [to_rgba(colour, 0.05), to_rgba(colour, 1)])
    extent = (-0.5, leaves - 0.5, planes - 0.5, -0.5)
    canvas.axes.imshow(columns, fading, vmin=low, vmax=high, extent=extent, aspect="auto", interpolation="none")
    canvas.axes.set_yticks(range(planes), [f"p{plane}" for plane in range(planes)])
    canvas.axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    canvas.axes.set_xlabel("leaf")
    canvas.height_px = 90 + 18 * planes
    for share, opacity in ((low, "0d"), ((low + high) / 2, "86"), (high, "ff")):
        canvas.legend.append((show_share(max(0, share)), colour + opacity, "area"))


def _slowest_flows(result: DrillResult) -> Table:
    found = []
    for traffic in result.series.traffic:
        if traffic.rates and (table := traffic.rates.flows):
            slowdowns = table.time_s.array / table.ideal_s.array
            for place in np.argsort(-slowdowns, kind="stable")[:MOST_NAMED]:
                pair = f"h{table.source.array[place]} → h{table.destination.array[place]}"
                took = [format_time(float(table.time_s.array[place])), f"{slowdowns[place]:.2f}×"]
                cells = took if slowdowns[place] < np.inf else ["did not finish", ""]
                found.append(
                    (-slowdowns[place], [pair, traffic.name, format_size(int(table.size.array[place])), *cells])
                )
    rows = [row for _, row in sorted(found, key=lambda each: each[0])[:MOST_NAMED]]
    return Table("The slowest flows", ["Flow", "Of", "Size", "Took", "Against the ideal"], rows)


def _slowest_senders(result: DrillResult) -> Table:
    """Unless the flows have said as much."""
    hosts, rates = _host_rates(result, "senders")
    places = np.argsort(rates, kind="stable")[:MOST_NAMED]
    rows = [[f"h{hosts[place]}", rate_in_words(float(rates[place]), result.line_rate_bps)] for place in places]
    has_flows = all(each.rates and each.rates.flows for each in result.series.traffic)
    return Table("The slowest senders", ["Host", "Sent at"], [] if has_flows else rows)
