"""Ordinary TCP programs, carried over channels on the kernel engine."""

import hashlib
import random
import signal
import socket
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest
from support import MRCLAB, mrclab, wait_for

from mrclab import Forward, Lab
from mrclab.drills import load_drill, run_drill

PATIENCE_S = 90


@contextmanager
def forwarded(lab, far="h1", **options):
    """Yields the forward, and a function that gives both ends of a new connection."""
    with ExitStack() as stack:
        with lab.inside(far):
            server = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=100))
        server.settimeout(PATIENCE_S)
        forward = stack.enter_context(Forward(lab, "h0", 0, far, server.getsockname()[1], **options))

        def connect():
            with lab.inside("h0"):
                client = stack.enter_context(socket.create_connection(("::1", forward.port), PATIENCE_S))
            served = stack.enter_context(server.accept()[0])
            served.settimeout(PATIENCE_S)
            return client, served

        yield forward, connect


def read_all(tcp):
    return b"".join(iter(lambda: tcp.recv(1 << 16), b""))


def send_all(tcp, data):
    tcp.sendall(data)
    tcp.shutdown(socket.SHUT_WR)


@pytest.mark.parametrize("transport", ["mrc", "roce"])
def test_an_answer_comes_after_the_question_has_ended(tiny, transport):
    with forwarded(tiny, transport=transport) as (_, connect):
        client, served = connect()
        send_all(client, b"question")
        assert read_all(served) == b"question"
        send_all(served, b"answer")
        assert read_all(client) == b"answer"


def test_fifty_connections_at_once_keep_their_data_apart(tiny):
    with forwarded(tiny) as (forward, connect), ThreadPoolExecutor(200) as threads:
        ends = [end for _ in range(50) for end in connect()]
        sent = [random.Random(number).randbytes(1 + 997 * number) for number in range(len(ends))]
        sending, got = threads.map(send_all, ends, sent), threads.map(read_all, ends)
        assert [*got] == [sent[number ^ 1] for number in range(len(ends))] and len([*sending]) == 100
        assert (forward.connections, forward.resets) == (50, 0)


def test_a_reader_that_stops_holds_the_sender_back(default):
    with forwarded(default, "h7") as (_, connect):
        client, _served = connect()
        client.settimeout(3)
        with pytest.raises(TimeoutError):
            for _ in range(200):
                client.sendall(bytes(1 << 20))


def test_a_reset_is_passed_on(tiny):
    with forwarded(tiny) as (_, connect):
        client, served = connect()
        served.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        served.close()
        with pytest.raises(ConnectionResetError):
            read_all(client)


def test_a_failed_qp_resets_both_ends_of_an_idle_connection(tiny):
    causes = []
    with forwarded(tiny, on_error=causes.append) as (_, connect):
        ends = connect()
        tiny.fault("blackhole", "all")
        for end in ends:
            with pytest.raises(ConnectionResetError):
                read_all(end)
        assert "retry limit" in causes[0]


def test_curl_fetches_a_file_whole_while_a_spine_goes_silent_and_a_port_fails(default, tmp_path):
    (tmp_path / "file").write_bytes(data := random.Random(1).randbytes(20 << 20))
    command = [*MRCLAB, "forward", "h0:8000", "h7:8000", "--name", default.name]
    serve = [sys.executable, "-u", "-m", "http.server", "--bind", "127.0.0.1", "8000"]
    with ExitStack() as stack:

        def start(command, **options):
            process = stack.enter_context(subprocess.Popen(command, text=True, cwd=tmp_path, **options))
            stack.callback(process.terminate)
            return process

        forward = start(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        with default.inside("h7"):
            assert "Serving" in start(serve, stdout=subprocess.PIPE).stdout.readline()
        assert "now reaches" in forward.stderr.readline()
        with default.inside("h0"):
            curl = start(["curl", "-sSf", "--noproxy", "*", "-m", str(PATIENCE_S), "-o", "got", "localhost:8000/file"])
        wait_for((tmp_path / "got").exists)
        default.fault("blackhole", "p0-spine1")
        default.fault("down", "h0:p3")
        assert curl.poll() is None and curl.wait() == 0
        assert hashlib.sha256((tmp_path / "got").read_bytes()).digest() == hashlib.sha256(data).digest()

        with default.inside("h0"):
            client = stack.enter_context(socket.create_connection(("::1", 8000), PATIENCE_S))
        wait_for(lambda: qps_of(default, "h7"))
        forward.send_signal(signal.SIGINT)
        assert "in 2 connections" in forward.communicate(timeout=PATIENCE_S)[0] and forward.returncode == 0
        with pytest.raises(ConnectionResetError):
            read_all(client)
    wait_for(lambda: not qps_of(default, "h0") and not qps_of(default, "h7"))
    assert ":8000" not in default.run("h0", ["ss", "-ltn"]).stdout


def test_a_killed_forward_resets_both_ends(tiny):
    with ExitStack() as stack:
        with tiny.inside("h1"):
            server = stack.enter_context(socket.create_server(("127.0.0.1", 8001)))
        server.settimeout(PATIENCE_S)
        command = [*MRCLAB, "forward", "h0:8001", "h1:8001", "--name", tiny.name]
        forward = stack.enter_context(subprocess.Popen(command, text=True, stderr=subprocess.PIPE))
        stack.callback(forward.kill)
        assert "now reaches" in forward.stderr.readline()
        with tiny.inside("h0"):
            client = stack.enter_context(socket.create_connection(("::1", 8001), PATIENCE_S))
        served = stack.enter_context(server.accept()[0])
        forward.kill()
        for end in (client, served):
            with pytest.raises(ConnectionResetError):
                read_all(end)


def qps_of(lab: Lab, host):
    with lab.nic(host) as nic:
        return nic.report().qps


@pytest.mark.root
def test_iperf3_fills_several_ports_over_mrc_and_one_without():
    traffic = [{"name": "over", "tcp": ["h0", "h7"], "over": "mrc"}, {"name": "plain", "tcp": ["h2", "h5"]}]
    report = [{"metric": "goodput", "of": each["name"], "during": ["3s", "6s"]} for each in traffic]
    result = run_drill(load_drill({"duration": "6s", "traffic": traffic, "report": report}, slowdown=2))
    over, plain = (each.measured / result.line_rate_bps for each in result.measurements)
    assert not result.errors and 0 < plain < 0.14 and over > 2 / 8


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["h0", "h1:80"], "a host and a port"),
        (["h0:80", "h0:81"], "two hosts"),
        (["h0:70000", "h1:80"], "1 to 65535"),
        (["h0:80", "h9:80"], "h9"),
        (["h0:80", "h1:80", "--qps", "0"], "QPs"),
    ],
)
def test_bad_arguments_are_refused(tiny, arguments, cause):
    assert cause in mrclab("forward", *arguments, lab=tiny, status=2).stderr
