"""The most that `Snapshot.tightest` could show for a budget, from its stored rows alone.

A snapshot is too slow to take of every budget in a store. This bound is quick, and is never below
the real share, so a ranking needs snapshots only of the budgets with the highest bounds. For a
budget that is up to date it is the real share. Where it cannot tell, it is FULL.
"""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import assert_never

from msgspec.structs import replace

from budgetstore.rules.core import wallets
from budgetstore.rules.core.effective_limits import parsed_limits
from budgetstore.rules.core.periods import window_of
from budgetstore.rules.core.state import Counter, Node
from budgetstore.rules.core.terms import Plans
from budgetstore.rules.core.wallets import Allowances, Wallet
from budgetstore.rules.credits.wallet import allowances
from budgetstore.rules.ledger.meters import LIFETIME
from budgetstore.rules.limits.kinds import rolling
from budgetstore.rules.limits.kinds.fixed import with_top_up
from budgetstore.rules.plans import steps
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.credits import Allowance
from budgetstore.values.instants import BEGINNING, FOREVER, MICROSECOND
from budgetstore.values.limits import Concurrent, Limit
from budgetstore.values.records import share_used

FULL = 1.0


def highest_share(node: Node, counters: Sequence[Counter], plans: Plans, now: int) -> float:
    """`counters` are those that have not ended. The budget must have its parent's calendar."""
    stages = [node, *_after_missed_changes(node, plans, now)]
    highest = 0.0
    for lifetime in counters:
        if lifetime.key != LIFETIME:
            continue
        resource = lifetime.resource
        if (lifetime.last_admitted_at or BEGINNING) > now:  # the call may be in a later window
            return FULL
        its = [counter for counter in counters if counter.resource == resource]
        has_balance = False
        for limit in stages[-1].limits.get(resource, {}).values():
            match limit:
                case Limit():
                    share = _of_limit(limit, lifetime, its, now) if limit.enforce else 0.0
                    highest = max(highest, share)
                case Concurrent():
                    highest = max(highest, share_used(lifetime.reserved, limit.amount))
                case Allowance():
                    has_balance = True
                case _:
                    assert_never(limit)
        if has_balance:
            highest = max(highest, _of_balance(stages, lifetime, now))
    return highest


def next_change(node: Node, counters: Sequence[Counter], now: int) -> int:
    """When the bound next has to be worked out again, even if the budget has no new event."""
    instants = [node.terms.next_plan_at or FOREVER, *(peak.until for peak in node.terms.peaks)]
    instants += (wallets.next_change(wallet.lots, now) for wallet in node.wallets.values())
    for counter in counters:
        instants += counter.ends_at, counter.last_admitted_at or FOREVER
    return min((at for at in instants if at > now), default=FOREVER)


def _after_missed_changes(node: Node, plans: Plans, now: int) -> Iterator[Node]:
    """The budget after each change of plan or seats that it missed, with the fewest seats."""
    missed = [step.terms for step in steps.missed(node.terms, (), plans, now)]
    if node.terms.peaks and node.terms.peaks[0].until <= now:
        missed.insert(0, node.terms)
    for terms in missed:
        yield replace(node, limits=parsed_limits(node.stored_limits, replace(terms, peaks=[])))


def _of_limit(limit: Limit, lifetime: Counter, counters: Sequence[Counter], now: int) -> float:
    amount, latest = limit.amount or 0, lifetime.last_admitted_at or BEGINNING
    its = [counter for counter in counters if counter.per == limit.period]
    match limit.form:
        case "lifetime":
            return share_used(lifetime.used, with_top_up(lifetime, amount))
        case "calendar":
            starts_at, ends_at = window_of(limit, now)
            for counter in its:
                if (counter.starts_at, counter.ends_at) == (starts_at, ends_at):
                    return share_used(counter.used, with_top_up(counter, amount))
            return FULL if latest >= starts_at else 0.0  # the calls have yet to be added up
        case "first_use":
            shares = (share_used(each.used, with_top_up(each, amount)) for each in its)
            # A change that the budget missed may have opened a window on a call of that instant.
            return max(shares, default=FULL if latest >= now - _length(limit) else 0.0)
        case "rolling":
            if latest < rolling.window_start(limit, now):
                return 0.0
            if rolling.key_of(limit, latest) not in (counter.key for counter in its):
                return FULL
            return share_used(sum(counter.used for counter in its), amount)
        case _:
            assert_never(limit.form)


def _length(limit: Limit) -> int:
    assert isinstance(limit.per, timedelta)
    return limit.per // MICROSECOND


def _of_balance(stages: Sequence[Node], lifetime: Counter, now: int) -> float:
    """The period's use can only be lower than is stored, and the room lower by what has lapsed."""
    resource = lifetime.resource
    wallet = stages[0].wallets.get(resource)
    if wallet is None or not wallet.allowances or wallet.edition != wallets.EDITION:
        return FULL
    unwritten = lifetime.consumed + lifetime.owed - wallet.mark
    declared = (allowances.of(each, resource) for each in stages[1:])
    later = (allowances.with_postpaid(each, wallet.periods) for each in declared)
    changed = [each for each in later if each != wallet.terms]
    if wallet.due_at > now and not changed:
        reserved = lifetime.reserved - wallet.reserved_outside_period
        used = wallet.next_to_reset.drawn + unwritten + reserved + wallet.debt
        return share_used(used, wallet.limit)
    if wallet.debt or wallet.earmarks or not all(_same_periods(wallet, each) for each in changed):
        return FULL
    running = [lot.drawn + unwritten for lot in wallet.periods.values() if lot.expires_at > now]
    used = max(running, default=0) + lifetime.reserved
    lost = sum(lot.remaining for lot in wallet.lots if lot.expires_at <= now)
    for name, terms in wallet.terms.items() if changed else ():
        least = min(each[name].amount or 0 for each in changed)
        lost += max(0, (terms.amount or 0) - least) + wallet.periods[name].carried
    room = max(0, wallet.ceiling - lifetime.used - lost)
    return share_used(used, min(used + room, MAX_AMOUNT))


def _same_periods(wallet: Wallet, later: Allowances) -> bool:
    def calendars(terms: Allowances) -> dict[str, object]:
        return {name: (each.tz, each.anchor) for name, each in terms.items()}

    return calendars(wallet.terms) == calendars(later)
