"""The root command, and the one place where errors become exit statuses."""

import os
import sys
from typing import Annotated

import typer

from mrclab.cli import output
from mrclab.cli.grouping import GroupedCommands
from mrclab.cli.options import Name
from mrclab.errors import LabError

app = typer.Typer(
    cls=GroupedCommands,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"mrclab {version('mrclab')}")
        raise typer.Exit


@app.callback()
def root(
    name: Name = None,
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """An AI supercomputer's network on one Linux machine: MRC over a multi-plane SRv6 fabric.

    Start with 'sudo mrclab demo', or without root with 'mrclab demo --engine virtual'.
    """
    if name is not None:
        os.environ["MRCLAB_NAME"] = name


def main() -> None:
    output.choose_encoding()
    try:
        app(prog_name="mrclab")
    except LabError as error:
        _exit_with(error)
    except BrokenPipeError:
        raise
    except OSError as error:  # the machine has run out of something: disk, memory, descriptors
        _exit_with(LabError.from_os_error(error))


def _exit_with(error: LabError) -> None:
    message = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(error))
    print(f"mrclab: {message}", file=sys.stderr)
    sys.exit(error.exit_status)
