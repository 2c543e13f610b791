"""Resets that are taken together give what they would have given one by one.

This drives a book with no database, so it gets through far more cases than a history can.
"""

from random import Random

from budgetstore import Allowance
from budgetstore.rules.core.wallets import EMPTY, Lot
from budgetstore.rules.credits import new_terms
from budgetstore.rules.credits.wallet import earmarks, resets
from budgetstore.rules.credits.wallet.book import Book, total_of
from budgetstore.values.instants import FOREVER
from tests.support.seeds import seeds

MINUTE = 60_000_000


def history(seed, advance):
    """What can be seen of a wallet after each idle spell, and once its holds have settled."""
    random, book, now = Random(seed), Book(EMPTY, 0, 0), 0
    pick = random.choice
    periods = random.sample(["minute", 7 * 60, "hour"], pick([1, 1, 2]))
    terms = [
        Allowance(
            pick([0, 10, 35]), per, rollover=pick([0, 4, 25, 900]), alert_below=[pick([0, 9])]
        )
        for per in periods
    ]
    new_terms.adopt(book, {each.name: each for each in terms}, now, None)
    for spell in range(4):
        if random.random() < 0.5:
            amount, starts_at = pick([5, 60]), now + pick([0, 3, 40]) * MINUTE
            expires_at = pick([FOREVER, starts_at + pick([1, 30]) * MINUTE])
            credit = Lot(f"{spell}", pick([1, 200]), starts_at, amount, amount, expires_at)
            book.add_credit(credit, now)
        book.reserved += random.randint(0, book.available) * pick([0, 1, 1])
        book.reserved += pick([0, 0, 0, 50])  # as after a revoke, when the lots cannot cover it
        if random.random() < 0.6:
            book.debt.incur(pick([3, 200, 3_000]))
        book.conclude(now)
        advance(book, now := now + random.randint(1, 150 * MINUTE))
        yield figures(book)
    for earmark in book.earmarks:
        drawn = total_of(earmarks.settle(book, earmark, 0, earmark.reserved, earmark.reserved))
        book.debt.incur(earmark.reserved - drawn)
        book.reserved -= earmark.reserved
    book.conclude(now)
    yield figures(book)


def figures(book):
    ended = {}
    for period in book.ended:
        was = ended.get(period.allowance, (0, 0, 0))
        more = period.count, period.drawn, period.lapsed
        ended[period.allowance] = [a + b for a, b in zip(was, more, strict=True)]
    lots = [(lot.id, lot.remaining, lot.carried, lot.drawn) for lot in book.live()]
    return lots, book.available, book.debt.amount, [*book.alerts], ended


def one_by_one(book, to):
    while (at := min(lot.expires_at for lot in book.periods.values())) < to:
        resets.advance(book, at)
    resets.advance(book, to)


def test_an_idle_spell_gives_what_its_resets_give_one_by_one():
    for seed in seeds(150):
        assert [*history(seed, resets.advance)] == [*history(seed, one_by_one)], seed
