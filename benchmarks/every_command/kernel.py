"""The commands that need root. Those that move packets also wait for them, in slow motion."""

import subprocess

from benchmarks.every_command.bench import HOSTS, Bench


def running_lab(bench: Bench) -> None:
    far, mebibytes = bench.last_host, 2 * bench.scale
    bench.command("doctor")
    bench.command("up fabric.yaml", HOSTS)
    try:
        for words in ("status", "exec h0 -- true", "shell h0", f"trace h0 {far}", f"conform {far}", "run -- true"):
            bench.command(words, HOSTS)
        for words in ("fault down p0-spine1", "heal", "deny p0-spine1", "allow all", "map"):
            bench.command(words, HOSTS)
        bench.command("capture h0 -w idle.pcapng --for 1rtt", HOSTS)
        capture = bench.line(f"capture h0 -w busy.pcapng --count {500 * bench.scale} --for 60s")
        with subprocess.Popen(capture, cwd=bench.folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as tap:
            assert tap.stderr is not None
            tap.stderr.readline()  # it is listening
            bench.command(f"write h0 {far} --size {mebibytes}MiB", "2 MiB")
            tap.communicate()
        bench.command("decode busy.pcapng", "500 packets")
        bench.command(f"paths h0 {far}", HOSTS)
        bench.command(f"collective allreduce --hosts h0,h2 --size {mebibytes * 128}KiB", "256 KiB")
        bench.command("validate --until host", HOSTS, "validate --until host")
    finally:
        bench.command("down", HOSTS)
    bench.command("mininet fabric.yaml", HOSTS, typed="exit\n")


def others(bench: Bench) -> None:
    bench.command("vm -- true")
    bench.command(f"train --steps {8 * bench.scale}", "8 steps")
    if bench.scale == 1:
        try:
            for words in ("start 1", "next", "hint", "check", "save", "submit A"):
                bench.command(f"learn {words}", what=f"learn {words.split()[0]}")
        finally:
            bench.run("down")


def forwarding(bench: Bench) -> None:
    bench.run("up fabric.yaml")
    line = bench.line(f"forward h0:5201 {bench.last_host}:5201")
    try:
        with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as forward:
            assert forward.stderr is not None
            bench.time("`forward`, until it listens", HOSTS, forward.stderr.readline)
            forward.terminate()
    finally:
        bench.run("down")
