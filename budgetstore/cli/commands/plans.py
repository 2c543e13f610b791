"""Commands for plans, and for suspending a budget."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from budgetstore.cli import output, values
from budgetstore.cli.amounts import Units
from budgetstore.cli.app import command, json_option, setting
from budgetstore.cli.commands.changes import after_commit, limit_options, limits_of, report
from budgetstore.cli.limit_texts import limits_text
from budgetstore.values.limit_names import TRIAL
from budgetstore.values.limits import Declared, stored_limits

if TYPE_CHECKING:
    from budgetstore import Budget, BudgetStore, Plan

_event_id = click.option("--event-id", help="Repeating it changes nothing, however late.")


@command("define-plan")
@click.argument("name")
@limit_options
@click.option("--each-child", metavar="PLAN", help="The plan of its members' new children.")
def define_plan(store: BudgetStore, name: str, each_child: str | None, **limits: Any) -> None:
    """Make the plan NAME, or replace it whole, with LIMITS such as cost=50000/month."""
    limited_before, units = _limited_by_plan(store, name), Units(store.resources())
    plan = store.define_plan(name, limits_of(units, **limits), each_child=each_child)
    said = f"Plan {name} is at revision {plan.revision}, with {_limits_text(plan, units)}."
    if dropped := limited_before - _limited(plan.limits):
        said += f" It no longer limits: {', '.join(sorted(dropped))}."
    output.say(said)


@command("plans", only_reads=True)
@click.option("--history", is_flag=True, help="Every revision, with who made it and why.")
@json_option
def show_plans(store: BudgetStore, history: bool, as_json: bool) -> None:
    """List the plans."""
    plans = store.plans(history=history)
    if as_json:
        output.show_json([*map(_plain, plans)])
    elif plans:
        units = Units(store.resources())
        headings = ("plan", "revision", "defined", "limits", "each child")
        lines = (
            (p.name, p.revision, p.defined_at, _limits_text(p, units), p.each_child)
            + ((p.actor, p.reason) if history else ())
            for p in plans
        )
        output.show_table(headings + (("actor", "reason") if history else ()), lines)
    else:
        output.say("No plans yet.")


def _limits_text(plan: Plan, units: Units) -> str:
    return limits_text(stored_limits(plan.limits), units)


def _plain(plan: Plan) -> dict[str, object]:
    limits = {
        resource: {values.name_text(limit.name): limit.stored() for limit in limits}
        for resource, limits in plan.limits.items()
    }
    named = {"name": plan.name, "revision": plan.revision, "defined_at": plan.defined_at}
    who_and_why = {"actor": plan.actor, "reason": plan.reason}
    return {**named, "limits": limits, "each_child": plan.each_child, **who_and_why}


@command("set-plan")
@click.argument("path")
@click.argument("name", required=False)
@click.option("--none", "leaving", is_flag=True, help="Leave its plan, for no other.")
@click.option("--seats", type=int, metavar="N", help="Its seats from then on.")
@click.option("--at", type=values.moment, metavar="TIME", help="When, if not now.")
@click.option("--restart", is_flag=True, help="Begin a new cycle now; needs --event-id or --as-of.")
@click.option("--as-of", type=values.moment, metavar="TIME", help="Give way to any later move.")
@_event_id
def set_plan(store: BudgetStore, path: str, name: str | None, leaving: bool, **move: Any) -> None:
    """Move the budget at PATH to the plan NAME."""
    if leaving == (name is not None):
        raise click.UsageError("give either a plan's NAME or --none")
    budget, at = store.budget(path), move["at"]
    unlimited = _limited_only_by_its_plan(budget) - _limited_by_plan(store, name)
    decision = budget.set_plan(name, **move)
    if decision.ignored:
        output.say(f"Ignored: {path} has had a move with a later --as-of.")
        return
    with after_commit("The plan is set."):
        since = f" from {output.cell(at)}" if at and budget.snapshot().next_plan_at == at else ""
    said = f"{path} is on {'no plan' if leaving else f'plan {name}'}"
    said += f"{values.with_seats(move['seats'])}{since}."
    if unlimited:
        said += f" That leaves it unlimited in: {', '.join(sorted(unlimited))}."
    report(decision, said)


@command("set-seats")
@click.argument("path")
@click.argument("seats", type=int)
@_event_id
def set_seats(store: BudgetStore, path: str, seats: int, event_id: str | None) -> None:
    """Give the budget at PATH this many SEATS. Fewer take effect at each limit's next reset."""
    decision = store.budget(path).set_seats(seats, event_id=event_id)
    report(decision, f"{path} has {values.seats_text(seats)}.")


def _limited_only_by_its_plan(budget: Budget) -> set[str]:
    """The resources that only the budget's plan limits, and not the budget or an ancestor."""
    limited_here = {
        name
        for name, resource in budget.snapshot().resources.items()
        if {window.scope for window in resource.windows if window.enforced} == {budget.path}
    }
    return limited_here - _limited(budget.limits())


def _limited_by_plan(store: BudgetStore, name: str | None) -> set[str]:
    return next((_limited(plan.limits) for plan in store.plans() if plan.name == name), set())


def _limited(limits: Mapping[str, list[Declared]]) -> set[str]:
    """The resources that have a limit which is not just a trial."""
    return {
        resource
        for resource, its_limits in limits.items()
        if not all(limit.name.startswith(TRIAL) for limit in its_limits)
    }


@command("suspend")
@click.argument("path")
@_event_id
def suspend(store: BudgetStore, path: str, event_id: str | None) -> None:
    """Stop new work on the budget at PATH and all below it, until `resume`.

    The calls that it stops are told the --reason.
    """
    decision = store.budget(path).suspend(setting("reason"), event_id=event_id)
    report(decision, f"Suspended {path}.")


@command("resume")
@click.argument("path")
@_event_id
def resume(store: BudgetStore, path: str, event_id: str | None) -> None:
    """End the suspension of the budget at PATH."""
    report(store.budget(path).resume(event_id=event_id), f"Resumed {path}.")
