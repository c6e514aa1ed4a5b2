"""A real Prometheus scrapes the server, set up as docs/ui.md says."""

import http.client
import json
import re
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlencode

import pytest
from support import mrclab, wait_for

from web.serving import serving

MANUAL = (Path(__file__).parents[2] / "docs" / "ui.md").read_text()


@contextmanager
def prometheus(folder, configuration):
    """Yields a function that returns the values of a query."""

    def query(expression):
        with closing(http.client.HTTPConnection("127.0.0.1", int(port), timeout=60)) as connection:
            connection.request("GET", f"/api/v1/query?{urlencode({'query': expression})}")
            return [float(each["value"][1]) for each in json.load(connection.getresponse())["data"]["result"]]

    (file := folder / "prometheus.yml").write_text(configuration)
    options = [f"--config.file={file}", f"--storage.tsdb.path={folder / 'data'}", "--web.listen-address=127.0.0.1:0"]
    log = folder / "log"
    with log.open("w") as output, subprocess.Popen(["prometheus", *options], stderr=output) as process:
        try:
            wait_for(lambda: "ready to receive web requests" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            (port,) = re.findall(r'"Listening on" address=127\.0\.0\.1:(\d+)', log.read_text())
            yield query
        finally:
            process.terminate()


@pytest.mark.system
def test_prometheus_scrapes_every_metric_and_the_manuals_queries_work(tmp_path):
    token = tmp_path / "token"
    with serving("scraped", "--engine", "virtual", "--topology", "tiny", "--token-file", token) as server:
        server.token = token.read_text().strip()
        (configuration,) = re.findall(r"```yaml\n(scrape_configs:.*?)```", MANUAL, re.DOTALL)
        configuration = configuration.replace("/etc/prometheus/mrclab-token", str(token))
        with prometheus(tmp_path, configuration.replace(":8642", f":{server.port}")) as query:
            server.api("start", {"kind": "write", "source": "h0", "destination": "h1"})
            server.api("fault", {"kind": "down", "target": "p0-leaf0:spine1"})
            goodput, load = re.findall(r"`(8 \* rate\(.*?)`", MANUAL)
            wait_for(lambda: query(f"max({goodput}) > 0") and query(f"max({load}) > 0"))
            wait_for(lambda: query('mrclab_evs{state="ASSUMED_BAD"}') == [1])
            assert query('mrclab_link_up{link="p0-leaf0:spine1"}') == [0] and query("mrclab_faults") == [1]
            panels = json.loads(mrclab("export", "grafana").stdout)["panels"]
            queries = [each["expr"].replace("$__rate_interval", "5s") for panel in panels for each in panel["targets"]]
            assert len(queries) > len(panels) > 5 and [each for each in queries if not query(each)] == []
            assert query(next(each for each in queries if "link_up" in each)) == [1]

            server.api("pace", {"paused": True})

            def has_all_that_is_served():
                lines = server.request("/metrics")[1].splitlines()
                served = [float(line.split()[-1]) for line in lines if not line.startswith("#")]
                return sorted(query('{__name__=~"mrclab_.*"}')) == sorted(served)

            wait_for(has_all_that_is_served)
