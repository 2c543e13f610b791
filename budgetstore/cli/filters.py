"""The options by which `holds`, `events` and `spending` choose which calls to show."""

from collections.abc import Sequence
from functools import partial

import click

from budgetstore.cli.app import combine


def _tags(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    tags: dict[str, str] = {}
    for each in given:
        key, _equals, value = each.partition("=")
        if not (key and value):
            raise click.BadParameter(f"{each!r} is not KEY=VALUE")
        if tags.setdefault(key, value) != value:
            raise click.BadParameter(f"a call has only one value for {key!r}")
    return tags


tag_option = partial(
    click.option, "--tag", "tags", multiple=True, metavar="KEY=VALUE", callback=_tags
)
call_filters = combine(
    click.option("--budget", metavar="PATH", help="Only this budget and those below it."),
    click.option("--capability", "capability_id", help="Only this capability's grants."),
    tag_option(help="Only calls with this tag. Repeat it to ask for several."),
)
