"""Commands for plans, and for suspending a budget."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from budgetstore.cli import output, values
from budgetstore.cli.app import command, json_option
from budgetstore.cli.changes import limit_options, limits_of, report

if TYPE_CHECKING:
    from budgetstore import BudgetStore, Plan

_event_id = click.option("--event-id", help="Repeating it changes nothing, however late.")


@command("define-plan")
@click.argument("name")
@limit_options
@click.option("--each-child", metavar="PLAN", help="The plan of its members' new children.")
def define_plan(store: BudgetStore, name: str, each_child: str | None, **limits: Any) -> None:
    """Make the plan NAME, or replace it whole, with LIMITS such as cost=50000/month."""
    plan = store.define_plan(name, limits_of(**limits), each_child=each_child)
    output.say(f"Plan {name} is at revision {plan.revision}, with {_limits_text(plan)}.")


@command("plans")
@click.option("--history", is_flag=True, help="Every revision, not only the last.")
@json_option
def show_plans(store: BudgetStore, history: bool, as_json: bool) -> None:
    """List the plans."""
    plans = store.plans(history=history)
    if as_json:
        output.show_json([*map(_plain, plans)])
    elif plans:
        lines = ((p.name, p.revision, p.defined_at, _limits_text(p), p.each_child) for p in plans)
        output.show_table(("plan", "revision", "defined", "limits", "each child"), lines)
    else:
        output.say("No plans yet.")


def _limits_text(plan: Plan) -> str:
    texts = [
        f"{resource}={limit.amount}/{values.name_text(limit.name)}".removesuffix("/lifetime")
        for resource, limits in plan.limits.items()
        for limit in limits
    ]
    return " ".join(texts) or "no limits"


def _plain(plan: Plan) -> dict[str, object]:
    limits = {
        resource: {values.name_text(limit.name): limit.stored() for limit in limits}
        for resource, limits in plan.limits.items()
    }
    named = {"name": plan.name, "revision": plan.revision, "defined_at": plan.defined_at}
    return {**named, "limits": limits, "each_child": plan.each_child}


@command("set-plan")
@click.argument("path")
@click.argument("name", required=False)
@click.option("--none", "leaving", is_flag=True, help="Leave its plan, for no other.")
@click.option("--at", type=values.moment, metavar="TIME", help="When, if not now.")
@_event_id
def set_plan(
    store: BudgetStore,
    path: str,
    name: str | None,
    leaving: bool,
    at: datetime | None,
    event_id: str | None,
) -> None:
    """Move the budget at PATH to the plan NAME."""
    if leaving == (name is not None):
        raise click.UsageError("give either a plan's NAME or --none")
    decision = store.budget(path).set_plan(name, at=at, event_id=event_id)
    since = f" from {output.cell(at)}" if at else ""
    report(decision, f"{path} is on {'no plan' if leaving else f'plan {name}'}{since}.")


@command("suspend")
@click.argument("path")
@click.option("--reason", help="Shown to the calls that it stops.")
@_event_id
def suspend(store: BudgetStore, path: str, reason: str | None, event_id: str | None) -> None:
    """Stop new work on the budget at PATH and all below it, until `resume`."""
    report(store.budget(path).suspend(reason, event_id=event_id), f"Suspended {path}.")


@command("resume")
@click.argument("path")
@_event_id
def resume(store: BudgetStore, path: str, event_id: str | None) -> None:
    """End the suspension of the budget at PATH."""
    report(store.budget(path).resume(event_id=event_id), f"Resumed {path}.")
