"""Renders the jinja2 templates in the templates folder."""

import shlex
from functools import cache

import jinja2

from mrclab import units
from mrclab.reading.shipped import data_folder


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(data_folder("templates")),
        autoescape=jinja2.select_autoescape(("html", "svg", "xml", "html.j2", "svg.j2", "xml.j2")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "rate": units.format_rate,
        "time": units.format_time,
        "size": units.format_size,
        "shell": shlex.quote,
    }
    return environment


def render(template: str, **values: object) -> str:
    """Values are escaped in HTML, SVG and XML. In a script, pass users' text through the `shell` filter."""
    return _environment().get_template(template).render(**values)
