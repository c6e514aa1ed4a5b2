"""`export`: a topology in another form."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from mrclab.cli import output
from mrclab.cli.options import Json, Name, Plugins, Settings, TopologyName
from mrclab.errors import BadInput, suggest

FORMATS = ("script", "svg", "csv", "containerlab", "grafana")


def export(
    form: Annotated[str, typer.Argument(metavar="FORMAT", help="One of those above.")],
    topology: TopologyName = "default",
    settings: Settings = None,
    plugins: Plugins = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", metavar="FILE", help="Default: standard output.")] = None,
    mark: Annotated[
        list[str] | None, typer.Option(metavar="TARGET[=LABEL]", help="Highlight this in the svg; repeatable.")
    ] = None,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Write a topology in another form. Needs no root and no running lab.

    \b
    script          ip and tc commands that build the SRv6 fabric by hand
    svg             a diagram
    csv             the cabling and the uSID plan, a row for each link
    containerlab    a topology of plain Linux nodes
    grafana         a dashboard for the /metrics of `mrclab ui`, on any fabric
    """
    from mrclab import files
    from mrclab.engines.names import lab_name
    from mrclab.exports import builders, cabling, diagram, grafana
    from mrclab.model.layout import Layout
    from mrclab.model.packet_limits import beyond_packets
    from mrclab.model.topology_file import load_topology, parse_settings
    from mrclab.reading.shipped import find_file

    form = form.strip().lower()
    if form not in FORMATS:
        raise BadInput(f"unknown format '{form}'; {suggest(form, FORMATS)}")
    if mark and form != "svg":
        raise BadInput(f"--mark is for the svg format, not {form}")
    fabric = load_topology(topology, parse_settings(settings or []))
    if cause := beyond_packets(fabric):
        raise BadInput(f"{cause}, so it cannot be exported; 'mrclab plan --out' writes a smaller one like it")
    layout = Layout(fabric.slowed(fabric.needed_slowdown) if form in ("script", "containerlab") else fabric)
    if out is not None and out.resolve() == find_file(topology, "topologies", "topology").resolve():
        raise BadInput(f"{out} is the topology itself; write the export to another file")

    if form == "svg":
        text = diagram.fabric_svg(layout, dict(each.partition("=")[::2] for each in mark or []))
    elif form == "grafana":
        text = grafana.dashboard()
    elif form == "csv":
        text = cabling.cabling_csv(layout)
    else:
        text = (builders.shell_script if form == "script" else builders.containerlab_topology)(layout, lab_name(name))

    if form == "containerlab":
        for own, new in builders.renamed_for_containerlab(layout).items():
            output.note(f"The node {own} is exported as {new}, because containerlab keeps that word for itself.")
    if out is not None:
        files.write_text(out, text, executable=form == "script")
        output.note(f"Wrote {out}: {'a dashboard to import' if form == 'grafana' else diagram.summary(layout)}.")
    if as_json:
        #: `format`: the format that was asked for
        #: `nodes`, `links`: how many of each the fabric has
        #: `file`: with `--out`, the file that was written
        #: `content`: otherwise, the text of the export
        facts = {"format": form, "nodes": len(layout.nodes), "links": len(layout.links)}
        output.print_json(facts | ({"content": text} if out is None else {"file": str(out)}))
    elif out is None:
        sys.stdout.buffer.write(text.encode())  # an SVG is UTF-8, whatever the terminal's encoding
        sys.stdout.flush()
