"""`ui`: the live page."""

import sys
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from mrclab.cli import output
from mrclab.cli.options import Engine, Json, Name, Plugins, Settings


def ui(
    host: Annotated[str, typer.Option(metavar="ADDR", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = 8642,
    token_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep a fixed token in this root-only file; made if missing.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Another name that browsers reach it by; repeatable.")
    ] = None,
    engine: Engine = "kernel",
    topology: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="With --engine virtual, the fabric to build.")
    ] = None,
    settings: Settings = None,
    plugins: Plugins = None,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Serve a live page that shows the lab, starts traffic and breaks links; and Prometheus metrics."""
    from mrclab.cli import machine
    from mrclab.engines.choice import check_engine, traits_of
    from mrclab.engines.names import lab_name
    from mrclab.errors import BadInput
    from mrclab.lab import Lab
    from mrclab.model.topology import Topology
    from mrclab.model.topology_file import parse_settings
    from mrclab.web import access, server
    from mrclab.web.control import Control, NoLab

    if not traits_of(engine).has_linux:
        own = Lab.up(topology or "default", parse_settings(settings or []), name=name, engine=engine)
    elif topology is not None or settings:
        raise BadInput(
            "the page shows a running lab as it is; give the topology to 'mrclab up', or add --engine virtual"
        )
    else:
        own = None
        check_engine(engine, Topology())
    control, host = Control(lab_name(name), own), host.strip("[]")
    plain = own is None and token_file is None and not allow_host
    if plain and machine.announce_page(control.name, host, port, as_json):
        return
    with server.listen(host, port) as listener:
        token = access.new_token() if token_file is None else access.token_from_file(token_file)
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        url = f"http://{f'[{shown}]' if ':' in shown else shown}:{listener.getsockname()[1]}/"
        if token_file is None or sys.stdout.isatty():  # a lasting token stays out of logs
            url += f"#token={quote(token, safe='')}"

        def announce() -> None:
            if not access.is_loopback(host):
                output.warn("other machines can reach this port, and the token crosses the network unencrypted")
            try:
                control.attached()
            except NoLab as error:
                output.warn(f"{error}. The page will show it then.")
            if as_json:
                output.print_json({"name": control.name, "url": url})
            else:
                print(f"Open {url}" + (f"\nThe token is in {token_file}." if token_file else "") + "\nCtrl-C stops.")
            sys.stdout.flush()

        server.serve(listener, control, access.AccessPolicy(token, host, allow_host or ()), announce)
