"""The user's terminal, while the guest has it."""

import os
import signal
import termios
import threading
import tty
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType

STDIN, STDOUT, STDERR = 0, 1, 2


def in_background() -> bool:
    """Whether reading standard input, or setting its modes, would get this process stopped."""
    try:
        return os.tcgetpgrp(STDIN) != os.getpgrp()
    except OSError:
        return False


def available() -> bool:
    """Whether standard input and standard output are a terminal that is ours to use."""
    return os.isatty(STDIN) and os.isatty(STDOUT) and not in_background()


def size() -> os.terminal_size:
    # A new pseudo-terminal is 0 by 0, which busybox's stty refuses.
    columns, lines = os.get_terminal_size(STDOUT)
    return os.terminal_size((columns or 80, lines or 24))


@contextmanager
def raw() -> Iterator[None]:
    """Pass every key on untouched, Ctrl-C included, until the block ends or a signal ends the process."""
    saved = termios.tcgetattr(STDIN)

    def restore() -> None:
        with suppress(termios.error):  # The terminal may have hung up.
            termios.tcsetattr(STDIN, termios.TCSANOW, saved)

    def restore_and_die(number: int, _frame: FrameType | None) -> None:
        restore()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
                if signal.getsignal(number) == signal.SIG_DFL:
                    stack.callback(signal.signal, number, signal.signal(number, restore_and_die))
        stack.callback(restore)
        tty.setraw(STDIN, termios.TCSANOW)  # The default would discard what was typed during the boot.
        yield
