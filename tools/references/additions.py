"""The page of the rules that the lab adds to MRC."""

from collections.abc import Iterator

from nic_agent.additions import ADDITIONS
from tools.references.markdown import table


def page() -> Iterator[str]:
    yield "# The lab's additions"
    yield (
        "The specification and the paper describe none of these rules. All are on by default, and the results of\n"
        "drills and writes list those that were on, as `additions`. [The protocol](protocol.md) has the details."
    )
    rows = ((f"`{name}`", each.owner, each.rule) for name, each in ADDITIONS.items())
    yield table(("Name", "Of", "Rule"), rows)
    yield "## Switching them off"
    yield (
        "The key `additions` of a topology chooses among them. `none`, which may also be written `mrc-published`,\n"
        "leaves MRC as published. A list of names has only those, and names that begin with `no-` drop those."
    )
    yield (
        "```sh\nmrclab drill spine-silent --engine virtual --set additions=none\n"
        "mrclab drill spine-silent --engine virtual --set additions=no-survey,no-probation\n"
        "mrclab compare spine-silent --engine virtual --designs mrc,mrc-published\n```"
    )
    yield "[Chaos runs](accuracy.md#chaos-runs) says what each is worth over many random runs."
