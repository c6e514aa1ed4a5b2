"""A Grafana dashboard for the metrics that `mrclab ui` serves."""

import json

_SOURCE = {"type": "prometheus", "uid": "${source}"}
_WIDTH, _HEIGHT, _COLUMNS = 8, 8, 3


def _rate(counter: str, by: str) -> str:
    return f"sum by ({by}) (rate(mrclab_{counter}_total[$__rate_interval]))"


_LOAD = "8 * rate(mrclab_port_tx_bytes_total[$__rate_interval]) / mrclab_port_rate_bps"
_DROPS = " + ".join(_rate(f"port_{kind}_drops", "plane") for kind in ("queue", "link", "transit"))
_BY_HOST, _BY_PLANE, _BY_PORT = "{{host}}", "plane {{plane}}", "{{node}}:{{interface}}"
_PANELS = {  # by title: the unit, and each query with its legend
    "Goodput": ("bps", {f"8 * {_rate('nic_placed_bytes', 'host')}": _BY_HOST}),
    "Bits sent in each plane": ("bps", {f"8 * {_rate('port_tx_bytes', 'plane')}": _BY_PLANE}),
    "The busiest ports": ("percentunit", {f"topk(5, {_LOAD})": _BY_PORT}),
    "What is broken": (
        "short",
        {"sum(1 - mrclab_link_up)": "links down", "sum(1 - mrclab_nic_up)": "NICs down", "mrclab_faults": "injected"},
    ),
    "Paths of running writes": ("short", {"sum by (state) (mrclab_evs)": "{{state}}"}),
    "The deepest queues": ("bytes", {"topk(5, mrclab_port_queue_bytes)": _BY_PORT}),
    "Resends": ("pps", {_rate("nic_retransmits", "host"): _BY_HOST}),
    "Drops": ("pps", {_DROPS: _BY_PLANE}),
    "Congestion": (
        "pps",
        {_rate(f"port_{kind}", "job"): kind.removesuffix("_sent") for kind in ("marks", "trims", "pauses_sent")},
    ),
}


def dashboard() -> str:
    panels = [
        {
            "id": place + 1,
            "type": "timeseries",
            "title": title,
            "datasource": _SOURCE,
            "gridPos": {"x": place % _COLUMNS * _WIDTH, "y": place // _COLUMNS * _HEIGHT, "w": _WIDTH, "h": _HEIGHT},
            "fieldConfig": {"defaults": {"unit": unit, "min": 0}, "overrides": []},
            "targets": [
                {"refId": chr(ord("A") + number), "expr": query, "legendFormat": legend, "datasource": _SOURCE}
                for number, (query, legend) in enumerate(queries.items())
            ],
        }
        for place, (title, (unit, queries)) in enumerate(_PANELS.items())
    ]
    choice = {"name": "source", "label": "Prometheus", "type": "datasource", "query": "prometheus"}
    frame = {"uid": "mrclab", "title": "mrclab", "schemaVersion": 39, "refresh": "5s"}
    view = {"time": {"from": "now-5m", "to": "now"}, "templating": {"list": [choice]}}
    return json.dumps(frame | view | {"panels": panels}, indent=2) + "\n"
