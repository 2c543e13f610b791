"""Commands that change budgets and holds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import TYPE_CHECKING, Any, assert_never

import click

import budgetstore
from budgetstore.cli import event_rows, output, values
from budgetstore.cli.amounts import OF_A_GRANT, Units
from budgetstore.cli.app import combine, command, setting
from budgetstore.cli.filters import tag_option
from budgetstore.cli.limit_texts import limits_text
from budgetstore.operations import part_way
from budgetstore.values import checks
from budgetstore.values.limit_names import ALLOWANCE
from budgetstore.values.limits import stored_limits
from budgetstore.vocabulary import LimitKind

if TYPE_CHECKING:
    from budgetstore import Budget, BudgetStore, Decision, HoldRecord, Overage
    from budgetstore.rules.plans.creation import IfExists
    from budgetstore.values.limits import Declared, Fields

Pairs = Sequence[tuple[str, str]]  # RESOURCE=AMOUNT arguments; a bare AMOUNT has the resource ""

limit_options = combine(
    click.argument("limits", nargs=-1, type=values.limit),
    click.option("--tz", help="The time zone of these limits' windows."),
    click.option("--anchor", metavar="TIME", help="Their billing date or time, or none."),
    click.option("--trial", is_flag=True, help="They warn, and refuse nothing."),
    click.option("--per-seat/--not-per-seat", default=None, help="Multiply them by the seats."),
    click.option("--alert-at", multiple=True, help="A percentage, or none; may repeat."),
    click.option("--rollover", metavar="AMOUNT", help="How much may carry on at a reset."),
    click.option("--postpaid", metavar="AMOUNT", help="How much more a period may use, to bill."),
    click.option("--priority", type=int, help="An allowance's place among the lots."),
    click.option("--alert-below", multiple=True, help="A balance, or none; may repeat."),
)


def limits_of(
    units: Units,
    limits: Sequence[values.TypedLimit],
    tz: str | None,
    anchor: str | None,
    alert_at: Sequence[str],
    trial: bool,
    per_seat: bool | None,
    **terms: Any,
) -> dict[str, list[Declared]]:
    """Build limits from the command line. An option left out keeps its stored value."""
    calendar: dict[str, Any] = {} if tz is None else {"tz": tz}
    if anchor is not None:
        calendar["anchor"] = values.anchor(anchor)
    seats: dict[str, Any] = {} if per_seat is None else {"per_seat": per_seat}
    options: dict[str, Any] = {"enforce": not trial, **seats}
    if alert_at:
        options["alert_at"] = [values.percent(each) for each in alert_at if each != "none"]
    terms = {name: value for name, value in terms.items() if value not in (None, ())}
    if terms and not any(each.kind is LimitKind.ALLOWANCE for each in limits):
        raise click.UsageError("that option needs an allowance, such as cost=100/allowance-month")
    by_resource: dict[str, list[Declared]] = {}
    for resource, typed, kind, per in limits:
        amount = None if typed is None else units.read(resource, typed)
        limit: Declared
        match kind:
            case LimitKind.LIFETIME | LimitKind.PERIODIC:
                limit = budgetstore.Limit(amount, per, **calendar, **options)
            case LimitKind.ROLLING:
                limit = budgetstore.Limit(amount, rolling=per, **options)
            case LimitKind.CONCURRENT:
                limit = budgetstore.Concurrent(amount, **seats)
            case LimitKind.ALLOWANCE:
                its_terms = _read_terms(units, resource, **terms)
                limit = budgetstore.Allowance(amount, per, **calendar, **seats, **its_terms)
            case _:
                assert_never(kind)
        if trial and not isinstance(limit, budgetstore.Limit):
            raise click.UsageError("a concurrent limit or an allowance cannot be a trial")
        by_resource.setdefault(resource, []).append(limit)
    return by_resource


def _read_terms(units: Units, resource: str, **terms: Any) -> dict[str, Any]:
    """Read the amounts among an allowance's options, in the unit of that allowance's resource."""
    for name in terms.keys() & {"rollover", "postpaid"}:
        terms[name] = units.read(resource, terms[name])
    if levels := terms.get("alert_below"):
        terms["alert_below"] = [units.read(resource, each) for each in levels if each != "none"]
    return terms


def _echo_limits(units: Units, given: dict[str, list[Declared]]) -> None:
    if units.apply_to(given):
        output.say(f"Limits given: {limits_text(stored_limits(given), units)}")


def report(decision: Decision, done: str) -> None:
    changed = decision.commit_index and not decision.replayed
    output.say(done if changed else "Already done; nothing changed.")


def after_commit(done: str) -> AbstractContextManager[None]:
    """Wrap the reads that follow a commit, so that their errors say that the change was made."""
    return part_way.explaining(lambda: f"{done} But the result could not be read back")


@command("create")
@click.argument("path")
@limit_options
@click.option("--deadline", type=values.moment, metavar="TIME", help="When the budget ends.")
@click.option("--timeout", type=float, metavar="SECONDS", help="How long it lasts.")
@click.option("--if-exists", type=click.Choice(["verify", "keep", "update"]), default="verify")
@click.option("--plan", metavar="NAME", help="The plan that it is on.")
@click.option("--each-child", metavar="PLAN", help="The plan of children, made on first use.")
@click.option("--seats", type=int, metavar="N", help="How many seats it has.")
def create(
    store: BudgetStore,
    path: str,
    deadline: datetime | None,
    timeout: float | None,
    if_exists: IfExists,
    plan: str | None,
    each_child: str | None,
    seats: int | None,
    **limits: Any,
) -> None:
    """Create the budget at PATH, with LIMITS such as cost=50000/month or tokens=1000000.

    With a plan, or with no LIMITS, --tz and --anchor are the budget's calendar.
    """
    options: dict[str, Any] = {"deadline": deadline, "timeout": timeout, "if_exists": if_exists}
    if plan or each_child or not limits["limits"]:
        options |= {"tz": limits["tz"], "anchor": values.anchor(limits["anchor"] or "none")}
    units = Units(store.resources())
    given = limits_of(units, **limits)
    making = budgetstore.CreateBudget(
        path, limits=given, plan=plan, each_child=each_child, seats=seats, **options
    )
    [result] = store.apply([making])
    if isinstance(result, Exception):
        raise result
    output.say(f"Budget {path} is ready.")
    _echo_limits(units, given)


@command("set-limits")
@click.argument("path")
@limit_options
def set_limits(store: BudgetStore, path: str, **limits: Any) -> None:
    """Change the LIMITS named, such as cost=70000/month. cost=none/month removes one."""
    if not limits["limits"]:
        raise click.UsageError("name at least one limit, such as cost=70000/month")
    budget, units = store.budget(path), Units(store.resources())
    decision = budget.set_limits(given := limits_of(units, **limits))
    # Show all the limits: typing /day for /month by mistake adds a limit instead of changing it.
    news = "Limits changed." if decision.commit_index else "Nothing changed."
    with after_commit(news):
        in_force = " ".join(_in_force(store, budget, units))
    output.say(f"{news} {path} now has: {in_force or 'no limits'}")
    # The line above has no options, so say how any amounts among them were read.
    if limits["rollover"] or limits["postpaid"] or limits["alert_below"]:
        _echo_limits(units, given)


def _in_force(store: BudgetStore, budget: Budget, units: Units) -> Iterator[str]:
    """Yield a budget's limits as typed. Allowances come from its terms, to leave out credits."""
    snapshot, own = budget.snapshot(), budget.limits()
    planned = next((plan.limits for plan in store.plans() if plan.name == snapshot.plan), {})
    for name, resource in snapshot.resources.items():
        for window in resource.windows:
            if window.scope == budget.path and window.kind is not LimitKind.ALLOWANCE:
                yield f"{name}={units.typed(name, window.limit)}/{values.window_text(window)}"
        declared: dict[str, Fields] = {}
        for limit in (*planned.get(name, ()), *own.get(name, ())):
            declared[limit.name] = declared.get(limit.name, {}) | limit.stored()
        for limit_name, fields in declared.items():
            if limit_name.startswith(ALLOWANCE):
                text = (
                    f"{name}={units.typed(name, fields['amount'])}/{values.name_text(limit_name)}"
                )
                yield text + (" (per-seat)" if fields.get("per_seat") else "")


@command("top-up")
@click.argument("path")
@click.argument("resource")
@click.argument("amount")
@click.option("--request-id", required=True, help="Repeating it does not top up twice.")
@click.option("--per", type=values.period, metavar="PERIOD", help="Which of several limits.")
def top_up(store: BudgetStore, path: str, resource: str, amount: str, **options: Any) -> None:
    """Raise the current window's limit, or a lifetime limit for good."""
    units = Units(store.resources())
    size = units.read(resource, amount)
    decision = store.budget(path).top_up(resource, size, **options)
    report(decision, f"Added {units.show(resource, size, exact=True)} of {resource} to {path}.")


@command("record")
@click.argument("path")
@click.argument("amounts", nargs=-1, type=values.actual)
@click.option("--request-id", required=True, help="Repeating it does not charge twice.")
@click.option("--at", type=values.moment, metavar="TIME", help="When it happened, if not now.")
@click.option("--also", multiple=True, metavar="PATH", help="Another budget to count it under.")
@tag_option(help="A tag for the usage; may repeat.")
def record(store: BudgetStore, path: str, amounts: Pairs, **options: Any) -> None:
    """Charge PATH for usage that has already happened, such as minutes=12. Nothing refuses it."""
    units = Units(store.resources())
    used = _named_amounts(units, amounts, example="minutes=12")
    decision = store.budget(path).record(used, **options)
    report(decision, f"Recorded{_echo(units, ' ', used)}.")


@command("free")
@click.argument("path")
@click.argument("amounts", nargs=-1, type=values.actual)
@click.option("--request-id", required=True, help="Repeating it does not free twice.")
@click.option("--also", multiple=True, metavar="PATH", help="As it was consumed; may repeat.")
def free(store: BudgetStore, path: str, amounts: Pairs, **options: Any) -> None:
    """Lower the lifetime usage of PATH by AMOUNTS, such as bytes=4096."""
    units = Units(store.resources())
    freed = _named_amounts(units, amounts, example="bytes=4096")
    report(store.budget(path).free(freed, **options), f"Freed{_echo(units, ' ', freed)}.")


@command("cancel")
@click.argument("path")
def cancel(store: BudgetStore, path: str) -> None:
    """Cancel the budget at PATH and all below it. This is permanent."""
    report(store.budget(path).cancel(), f"Cancelled {path}.")


def _named_amounts(units: Units, pairs: Pairs, example: str) -> dict[str, int]:
    if not pairs or not all(resource for resource, _ in pairs):
        raise click.UsageError(f"give at least one RESOURCE=AMOUNT, such as {example}")
    return _by_resource(units, pairs)


def _by_resource(units: Units, pairs: Pairs) -> dict[str, int]:
    return checks.counts("amounts", [(name, units.read(name, text)) for name, text in pairs])


def _echo(units: Units, lead: str, figure: int | dict[str, int]) -> str:
    """Say what was understood, if a unit gave the amounts another reading."""
    in_a_unit = units.apply_to([OF_A_GRANT] if isinstance(figure, int) else figure)
    return lead + units.figure(figure, exact=True) if in_a_unit else ""


def _figure(units: Units, actual: Pairs) -> int | dict[str, int]:
    if len(actual) == 1 and not actual[0][0]:
        return units.read(OF_A_GRANT, actual[0][1])
    if not actual or not all(resource for resource, _ in actual):
        raise click.UsageError("give one AMOUNT for a grant, or RESOURCE=AMOUNT ... for a budget")
    return _by_resource(units, actual)


@command("settle")
@click.argument("hold_id")
@click.argument("actual", nargs=-1, type=values.actual)
@click.option("--all", "full", is_flag=True, help="Charge everything that is held.")
@click.option("--overage", type=click.Choice(["raise", "charge", "waive"]), default="raise")
def settle(store: BudgetStore, hold_id: str, actual: Pairs, full: bool, overage: Overage) -> None:
    """Charge a stuck hold its ACTUAL cost: 12 for a grant, tokens=900 cost=12 for a budget."""
    if full and actual:
        raise click.UsageError("give either an actual cost or --all")
    hold = store.attach(hold_id)
    if full:
        return report(hold.commit_all(), "Settled.")
    figure = _figure(units := Units(store.resources()), actual)
    return report(hold.commit(figure, overage=overage), f"Settled{_echo(units, ' at ', figure)}.")


@command("release")
@click.argument("hold_id")
def release(store: BudgetStore, hold_id: str) -> None:
    """Give back a stuck hold whose call was never made."""
    report(store.attach(hold_id).release(), "Released.")


@command("correct")
@click.argument("hold_id")
@click.argument("actual", nargs=-1, type=values.actual)
@click.option("--event-id", required=True, help="Repeating it does not refund twice.")
def correct(store: BudgetStore, hold_id: str, actual: Pairs, **options: str) -> None:
    """Lower a settled hold to its ACTUAL cost. It needs a --reason."""
    if (reason := setting("reason")) is None:
        raise click.UsageError("Missing option '--reason'.")
    units = Units(store.resources())
    figure, before = _figure(units, actual), store.hold(hold_id)
    decision = store.correct(hold_id, figure, reason=reason, **options)
    resources = [resource for resource, _ in actual]
    with after_commit("The hold is corrected."):
        after = store.hold(hold_id)
        events = [] if decision.replayed else store.events(among=[decision.commit_index])
    was, now = (units.figure(_cost(each, resources), exact=True) for each in (before, after))
    report(decision, f"Corrected from {was} to {now}.")
    for event in events:
        for refund in event_rows.refunds(event, units):
            output.say(f"{refund}.")


def _cost(hold: HoldRecord, resources: Sequence[str]) -> int | dict[str, int]:
    """A settled hold's whole cost: what was charged, plus what was unaccounted."""
    charged, excess = hold.realized, hold.unaccounted
    if isinstance(charged, int) or isinstance(excess, int):
        assert isinstance(charged, int) and isinstance(excess, int)
        return charged + excess
    return {name: charged.get(name, 0) + excess.get(name, 0) for name in resources}
