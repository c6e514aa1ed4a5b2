"""Mininet's prompt, with the lab's commands added."""

import os
import select
import shlex
import sys
import termios
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mininet.cli import CLI
from mininet.log import lg, output
from mininet.node import Node

from mrclab.engines.engine import LabGone
from mrclab.errors import BadInput, LabError, suggest
from mrclab.mininet.jobs import PromptCommands
from mrclab.mininet.network import FabricNet
from mrclab.model.layout import Layout
from mrclab.reading.documents import read_text

_MAX_SOURCE_BYTES = 64 << 20
_MAX_SOURCE_DEPTH = 16


def print_to_stdout() -> None:
    """Mininet prints even its results on standard error."""
    lg.handlers[0].setStream(sys.stdout)


def example_link(layout: Layout) -> str:
    """The two ends of the first host's first link, as `link` takes them."""
    return f"{layout.hosts[0].name} {layout.leaf_of(layout.hosts[0]).name}"


def _lab_command(name: str, usage: str) -> Callable[["Prompt", str], None]:
    def command(self: "Prompt", line: str) -> None:
        self.do_mrclab(f"{name} {line}")

    command.__doc__ = f"Usage: {name} {usage}\nAs 'mrclab {name}', whose options '{name} --help' lists."
    return command


class Prompt(CLI):
    """`Prompt(net)` reads commands until the user leaves. Then `status` is that of the first that failed, or 0."""

    identchars = CLI.identchars + "-"  # as in p0-leaf0

    do_write = _lab_command("write", "SRC DST --size 64MiB [&]")
    do_paths = _lab_command("paths", "SRC DST")
    do_trace = _lab_command("trace", "SRC DST [--plane P] [--spine S]")
    do_fault = _lab_command("fault", "KIND TARGET [VALUE] [--for 5s] [&]")
    do_heal = _lab_command("heal", "[TARGET]")
    do_status = _lab_command("status", "")

    def __init__(self, net: FabricNet) -> None:
        self._jobs = PromptCommands(net.lab.name)
        self._interactive = sys.stdin.isatty()
        self._depth = 0
        self.prompt = CLI.prompt if self._interactive else ""
        for name in (name for name in net if hasattr(self, f"do_{name}")):
            advice = f"to run a program in that node, use 'mrclab exec {name} -- CMD'"
            print(f"*** At this prompt '{name}' is a command; {advice}", file=sys.stderr)
        try:
            super().__init__(net, stdin=sys.stdin)
        finally:
            self._jobs.end()

    @property
    def status(self) -> int:
        return next((status if status > 0 else 128 - status for status in self._jobs.statuses if status), 0)

    @classmethod
    def initReadline(cls) -> None:
        """Mininet's own leaves a history file in root's home."""

    def run(self) -> None:
        while True:
            try:
                self.cmdloop()
                return
            except KeyboardInterrupt:
                if not self._interactive:
                    raise
                print("\nInterrupt")
                for node in self.mn.values():
                    if node.waiting:
                        node.sendInt()
                        node.waitOutput()

    def precmd(self, line: str) -> str:
        """Mininet's own cuts a line at any #, even within a word."""
        line = line.lstrip("\ufeff").strip()
        if line.startswith("#"):
            return ""
        if line not in ("", "EOF") and (self._depth or not self._interactive):
            print(f"{CLI.prompt}{line}", file=sys.stderr, flush=True)
        before, _, after = line.partition(" #")
        return line if after and (before.count("'") % 2 or before.count('"') % 2) else before

    def onecmd(self, line: str) -> object:
        try:
            if line != "EOF":
                self.mn.lab.faults()
            return super().onecmd(line)
        except LabError as error:
            print(f"*** {error}", file=sys.stderr, flush=True)
            self._jobs.statuses.append(error.exit_status)
            return isinstance(error, LabGone)

    def default(self, line: str) -> None:
        """Runs the rest of the line in the node that it begins with."""
        name, *words = line.replace("\t", " ").split(" ")
        if name not in self.mn:
            commands = [attribute.removeprefix("do_") for attribute in dir(self) if attribute.startswith("do_")]
            raise BadInput(f"no command or node named '{name}'; {suggest(name, [*commands, *self.mn])}")
        if not words:
            raise BadInput(f"give a command for {name} to run, like '{name} ip -6 route'")
        node, hosts = self.mn[name], {host.name: host.IP() for host in self.mn.hosts}
        # On a leaf, h0 is also the name of an interface. A drawn host may share its name with the program.
        program, *arguments = " ".join(words).lstrip().split(" ")
        arguments = [word if word in node.nameToIntf else hosts.get(word, word) for word in arguments]
        node.sendCmd(" ".join([program, *arguments]))
        self.waitForNode(node)

    def waitForNode(self, node: Node) -> None:
        """Mininet's own hands the node all of standard input, which from a pipe is the commands that come next."""
        events = select.poll()
        events.register(node.stdout, select.POLLIN)
        if self._interactive:
            events.register(self.stdin, select.POLLIN)
        with self._single_keys():
            while node.waiting:
                try:
                    for fd, _ in events.poll():
                        if fd == node.stdout.fileno():
                            output(node.monitor())
                        else:
                            os.write(node.stdin.fileno(), os.read(fd, 1024))
                except KeyboardInterrupt:
                    if not self._interactive:
                        raise
                    node.sendInt()

    def do_mrclab(self, line: str) -> None:
        """Usage: mrclab COMMAND... [&]\nAny mrclab command, on this lab. With &, it runs in the background."""
        try:
            arguments = shlex.split(line.rstrip().removesuffix("&"))
        except ValueError as error:
            raise BadInput(f"cannot read that command: {str(error).lower()}") from None
        if line.rstrip().endswith("&"):
            self._jobs.start(arguments)
        else:
            self._jobs.run(arguments, keyboard=self._interactive)

    def do_wait(self, line: str) -> None:
        """Wait for the mrclab commands that were started with &."""
        self._jobs.wait()

    def do_link(self, line: str) -> None:
        """Usage: link NODE NODE up|down"""
        if len(words := line.split()) != 3:
            raise BadInput(f"name both ends and the state, like 'link {example_link(self.mn.lab.layout)} down'")
        self.mn.configLinkStatus(*words)

    def do_switch(self, line: str) -> None:
        """Usage: switch SWITCH start|stop"""
        name, action, *rest = [*line.split(), "", ""]
        if action not in ("start", "stop") or any(rest) or self.mn.lab.layout.node(name).kind == "host":
            raise BadInput(
                f"name a switch and start or stop, like 'switch {self.mn.lab.layout.switches[-1].name} stop'"
            )
        self.mn.set_state(name, up=action == "start")

    def do_dpctl(self, line: str) -> None:
        """Not available: these switches have no OpenFlow."""
        switch = self.mn.lab.layout.switches[0].name
        raise BadInput(f"these switches have routes, not OpenFlow tables; try '{switch} ip -6 route'")

    def do_source(self, line: str) -> object:
        """Usage: source FILE\nRead commands from a file."""
        if self._depth == _MAX_SOURCE_DEPTH:
            raise BadInput(f"{line} sources itself")
        try:
            commands = read_text(Path(line), _MAX_SOURCE_BYTES).splitlines()
        except ValueError as error:  # a null byte in the name
            raise BadInput(f"cannot read '{line}': {error}") from None
        self._depth += 1
        try:
            return any(self.onecmd(self.precmd(command)) for command in commands)
        finally:
            self._depth -= 1

    def do_EOF(self, line: str) -> bool:
        """Leave, as with exit."""
        if self._interactive:
            print()
        return True

    @contextmanager
    def _single_keys(self) -> Iterator[None]:
        if not self._interactive:
            yield
            return
        before = termios.tcgetattr(self.stdin)
        keys = termios.tcgetattr(self.stdin)
        keys[tty.LFLAG] &= ~termios.ICANON
        keys[tty.CC][termios.VMIN] = 1
        termios.tcsetattr(self.stdin, termios.TCSADRAIN, keys)
        try:
            yield
        finally:
            termios.tcsetattr(self.stdin, termios.TCSADRAIN, before)
