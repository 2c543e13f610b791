"""Commands for the units of resources."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from budgetstore.cli import output
from budgetstore.cli.app import command, json_option

if TYPE_CHECKING:
    from budgetstore import BudgetStore, Resource


@command("define-resource")
@click.argument("name")
@click.option("--decimals", type=int, required=True, help="2 if amounts are cents, 9 if nano.")
@click.option("--currency", metavar="CODE", help="Such as USD, if it is money.")
@click.option(
    "--if-exists",
    type=click.Choice(["verify", "keep", "update"]),
    default="verify",
    help="With update, every stored amount takes on the new meaning.",
)
def define_resource(store: BudgetStore, name: str, **definition: Any) -> None:
    """Say what the stored amounts of the resource NAME mean. No amount changes."""
    unit = store.define_resource(name, **definition)
    output.say(f"Resource {name} is defined as {unit}, so a stored 1 is {_smallest(unit)}.")


@command("resources", only_reads=True)
@json_option
def show_resources(store: BudgetStore, as_json: bool) -> None:
    """List the resources that have a unit."""
    defined = store.resources()
    if as_json:
        output.show_json(dict(defined))
    elif defined:
        lines = ((name, u.currency, u.decimals, _smallest(u)) for name, u in defined.items())
        output.show_table(("resource", "currency", "decimals", "a stored 1 is"), lines)
    else:
        output.say("No resources are defined yet.")


def _smallest(unit: Resource) -> str:
    return unit.format(1, exact=True)
