"""What stands behind the prompt's `iperf` and `iperfudp`."""

import json
import shutil
import subprocess
import time

from mrclab.errors import BadInput, LabError, Unsupported
from mrclab.lab import Lab
from mrclab.units import format_rate

_PORT = "5001"  # Mininet's, which leaves iperf3's own to the user
_TIMEOUT_S = 30


def measure(lab: Lab, client: str, server: str, seconds: int, udp_rate: str | None) -> list[str]:
    """The receiver's rate and the sender's."""
    address = lab.address(server)
    if lab.address(client) == address:
        raise BadInput(f"{client} is both the client and the server; choose two hosts")
    if shutil.which("iperf3") is None:
        raise Unsupported("this needs iperf3; run 'apt-get install iperf3'")
    with lab.inside(server):
        listener = subprocess.Popen(
            ["iperf3", "--server", "--one-off", "--port", _PORT],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
    command = ["iperf3", "--client", address, "--port", _PORT, "--time", str(seconds), "--json"]
    command += ["--connect-timeout", "5000", *([] if udp_rate is None else ["--udp", "--bitrate", udp_rate])]
    try:
        while listener.poll() is None and not lab.run(server, ["ss", "-Htln", f"sport = :{_PORT}"]).stdout:
            time.sleep(0.02)
        finished = lab.run(client, command, timeout_s=seconds + _TIMEOUT_S)
    except subprocess.TimeoutExpired:
        raise LabError(f"iperf3 from {client} to {server} did not finish; is their path broken?") from None
    finally:
        listener.kill()
        listener.wait()
    report = json.loads(finished.stdout if finished.stdout.startswith("{") else "{}")
    if "error" in report or not report:
        raise LabError(f"iperf3 from {client} to {server} failed: {report.get('error') or finished.stderr.strip()}")
    return [format_rate(report["end"][side]["bits_per_second"]) for side in ("sum_received", "sum_sent")]
