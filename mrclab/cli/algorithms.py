"""`algorithms`: the congestion controllers and path selectors, with their settings."""

import inspect
import textwrap
from typing import Annotated, Any

import typer

from mrclab.cli import output
from mrclab.cli.options import Json, Plugins
from mrclab.errors import BadInput, refusing_as_bad_input, suggest


def algorithms(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Show only these.", show_default=False)
    ] = None,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """List the congestion controllers and path selectors, with their settings and counters."""
    from nic_agent.policies.choice import format_setting

    found = _describe([name.lower() for name in names or ()])
    if as_json:
        output.print_json({"algorithms": found})
        return
    for each in found:
        print(f"{each['name']}  ({each['key']}{', from ' + each['plugin'] if each['plugin'] else ''})")
        settings = " ".join(f"{key}={format_setting(value)}" for key, value in each["settings"].items())
        lines = [each["summary"], settings and f"settings: {settings}"]
        for line in filter(None, [*lines, each["counters"] and f"counters: {' '.join(each['counters'])}"]):
            print(textwrap.fill(line, 110, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False))


def _describe(names: list[str]) -> list[dict[str, Any]]:
    from nic_agent.policies.choice import make_choice
    from nic_agent.policies.registry import REGISTRY, kind_of

    found = []
    for name in names or REGISTRY.names():
        with refusing_as_bad_input():
            if (algorithm := REGISTRY.find(name)) is None:
                raise BadInput(f"unknown algorithm '{name}'; {suggest(name, REGISTRY.names())}")
            settings = make_choice(algorithm, {}).values
        plugin = REGISTRY.plugin_of(name)
        found.append(
            {
                "name": name,
                "key": kind_of(algorithm).replace(" ", "_"),
                "plugin": plugin and plugin.origin,
                "summary": inspect.cleandoc(algorithm.__doc__ or "").partition("\n")[0],
                "settings": settings,
                "counters": [f"{name}.{counter}" for counter in algorithm.counter_names],
            }
        )
    return found
