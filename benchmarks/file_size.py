"""**Large files.** `write --file` sends a small and a large file over unlimited links. The memory is the peak of the
command and the workers together, and must not grow with the file.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import report
from mrclab import Lab


def measure(size_mib: int) -> tuple[float, int]:
    """The goodput, and the peak memory of the command and the workers together."""
    with tempfile.NamedTemporaryFile() as file, Lab.up("default", {"link_rate": "unlimited"}, private=True) as lab:
        noise = os.urandom(2 << 20)
        for index in range(size_mib):
            file.write(noise[index : index + (1 << 20)])
        file.flush()
        os.fsync(file.fileno())
        arguments = ["write", "h0", "h7", "--file", file.name, "--out", os.devnull, "--name", lab.name, "--json"]
        process = subprocess.Popen([sys.executable, "-m", "mrclab", *arguments], stdout=subprocess.PIPE)
        assert process.stdout is not None
        result = json.load(process.stdout)
        peak_kib = os.wait4(process.pid, 0)[2].ru_maxrss
        for pid in set(lab.agents().values()):
            peak_kib += int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0])
    assert result["verified"] and result["bytes"] == size_mib << 20
    return result["goodput_bps"], peak_kib * 1024


if __name__ == "__main__":
    (small_bps, small_bytes), (large_bps, large_bytes) = measure(200), measure(2048)
    report("200 MiB", f"{small_bps / 1e9:.2f} Gb/s, {small_bytes / 1e6:.0f} MB")
    same = large_bps >= 0.9 * small_bps and large_bytes <= 1.1 * small_bytes
    report("2 GiB", f"{large_bps / 1e9:.2f} Gb/s, {large_bytes / 1e6:.0f} MB", "the same, within 10%", same)
