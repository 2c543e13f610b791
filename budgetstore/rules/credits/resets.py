"""Time passing over a wallet: allowances reset, and credits start and expire.

No job does this. The next call works through each instant in turn, so an idle wallet gets the very
history that a busy one would have had. Only periods that are all alike are taken together.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from budgetstore.rules.core.wallets import Allowances, Lot
from budgetstore.rules.credits import allowances, earmarks
from budgetstore.rules.credits.book import Book
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.instants import FOREVER


def advance(book: Book, to: int) -> None:
    """Let time pass, with no spending in it."""
    for _ in _instants(book, to):
        book.conclude(book.as_of)


def advance_to_scheduled(book: Book, at: int, incoming: Allowances) -> None:
    """The same, up to the instant at which a scheduled move brings these allowances.

    A reset at that very instant carries no more than they allow. It is also for them to pay debt
    and give alerts, so the caller must adopt them next.
    """
    advance(book, at - 1)
    book.follow(
        {
            name: replace(terms, rollover=min(terms.rollover, incoming.get(name, terms).rollover))
            for name, terms in book.allowances.items()
        }
    )
    for _ in _instants(book, at):
        pass


def _instants(book: Book, to: int) -> Iterator[None]:
    """Make the changes of each instant up to `to`, and pause after each."""
    credits = (lot for lot in book.lots.values() if lot.allowance is None)
    turns = ((at, lot.id) for lot in credits for at in (lot.starts_at, lot.expires_at))
    waiting = deque(sorted(turn for turn in turns if book.as_of < turn[0] <= to))
    while True:
        next_reset = min((lot.expires_at for lot in book.periods.values()), default=FOREVER)
        next_turn = waiting[0][0] if waiting else to + 1
        at = min(next_reset, next_turn)
        if at > to:
            return
        turning = []
        while waiting and waiting[0][0] == at:
            turning.append(book.lots[waiting.popleft()[1]])
        through = at if turning else _alike_through(book, at, next_turn - 1)
        _pass(book, at, through, turning)
        yield


def _alike_through(book: Book, at: int, until: int) -> int:
    """How far the resets from `at` on can be taken together, with the same result as one by one."""
    periods = book.periods
    if any(lot.reserved_earlier for lot in periods.values()):  # this reset may lower the balance
        return at
    if not any(terms.amount for terms in book.allowances.values()):
        return until
    if not book.debt.amount:
        return at if book.uncovered else until  # each reset earmarks what it can for open holds
    # Each grant goes to the debt, oldest units first, so two allowances have to take turns.
    name = min(periods, key=lambda name: periods[name].expires_at)
    until = min([until, *(lot.expires_at - 1 for other, lot in periods.items() if other != name)])
    terms = book.allowances.get(name)
    if terms and terms.amount:
        if book.uncovered and periods[name].remaining < terms.rollover:
            return at  # some of each grant is still rolling over for the open holds
        affordable = book.debt.amount // terms.amount
        until = min(until, at + allowances.shortest_span(terms, affordable))
    return max(at, until)


def _pass(book: Book, at: int, through: int, turning: list[Lot]) -> None:
    """Start and end the credits in `turning` at `at`, and reset allowances up to `through`."""
    ending = [lot for lot in book.periods.values() if lot.expires_at <= through]
    renewing = [lot for lot in ending if lot.allowance in book.allowances]
    starting = [lot for lot in turning if lot.remaining and lot.starts_at == at]
    expiring = [lot for lot in turning if lot.remaining and lot.expires_at == at]
    changes = bool(book.allowances and (renewing or starting or expiring))
    earmarked = changes and earmarks.set_aside(book)
    book.as_of = max([at, *(lot.expires_at for lot in ending)])
    for lot in turning:
        book.put(lot)
    for lot in ending:
        if lot.allowance in book.allowances:
            _renew(book, book.lots[lot.id], through)
        else:
            book.end_period(book.put(lot), granted=lot.amount + lot.used_earlier - lot.carried)
    if earmarked:
        earmarks.add_lapsed(book, (book.lots[lot.id] for lot in (*renewing, *expiring)))
    if changes:
        earmarks.pay_debt_with_lapsed(book, at)
    book.replenished |= bool(renewing or starting)


def _renew(book: Book, lot: Lot, through: int) -> None:
    """End an allowance's period, and begin the one that holds `through`."""
    name = lot.allowance or ""
    terms, ended_at = book.allowances[name], lot.expires_at
    starts_at, ends_at = allowances.period(terms, through, ended_at)
    idle = allowances.periods_between(terms, ended_at, starts_at)
    if idle > 0:  # one lot stands for all the periods between
        run = _roll_over(book, lot, 1, ended_at, starts_at)
        granted = min(run.carried + idle * (terms.amount or 0), MAX_AMOUNT)
        paid = min(book.debt.amount, granted - run.carried)
        lot = book.put(run, used=paid, remaining=granted - paid)
        if paid:
            book.count_drawn([(run.id, paid)])
            book.debt.pay(run.id, paid, ended_at)
    book.as_of = max(book.as_of, starts_at)
    _roll_over(book, book.lots[lot.id], max(1, idle), starts_at, ends_at)


def _roll_over(book: Book, lot: Lot, count: int, starts_at: int, ends_at: int) -> Lot:
    """End a lot that stands for `count` periods, and give the next."""
    name = lot.allowance or ""
    terms = book.allowances[name]
    carried = min(max(0, lot.remaining - lot.reserved_earlier), terms.rollover)
    lapsed = book.put(lot, remaining=lot.remaining - carried).remaining
    book.end_period(lot, granted=terms.amount or 0, lapsed=lapsed, count=count)
    successor = book.grant(name, starts_at, ends_at, carried=carried)
    earmarks.follow_rollover(book, lot, successor, carried)
    return successor
