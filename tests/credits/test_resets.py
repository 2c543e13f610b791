"""Resets that are taken together give what they would have given one by one.

This drives a book with no database, so it gets through far more cases than a history can.
"""

from random import Random

from budgetstore import Allowance
from budgetstore.rules.core.wallets import EMPTY, Lot
from budgetstore.rules.credits import catching_up
from budgetstore.rules.credits.wallet import earmarks, resets
from budgetstore.rules.credits.wallet.editor import WalletEditor
from budgetstore.rules.credits.wallet.parts import total_of
from budgetstore.values.instants import FOREVER
from tests.support.seeds import seeds

MINUTE = 60_000_000


def history(seed, advance):
    """What can be seen of a wallet after each idle spell, and once its holds have settled."""
    random, editor, now = Random(seed), WalletEditor(EMPTY, 0, 0, 0), 0
    pick = random.choice
    periods = random.sample(["minute", 7 * 60, "hour"], pick([1, 1, 2]))
    terms = [
        Allowance(
            pick([0, 10, 35]), per, rollover=pick([0, 4, 25, 900]), alert_below=[pick([0, 9])]
        )
        for per in periods
    ]
    catching_up.adopt(editor, {each.name: each for each in terms}, now, None)
    for spell in range(4):
        if random.random() < 0.5:
            amount, starts_at = pick([5, 60]), now + pick([0, 3, 40]) * MINUTE
            expires_at = pick([FOREVER, starts_at + pick([1, 30]) * MINUTE])
            credit = Lot(f"{spell}", pick([1, 200]), starts_at, amount, amount, expires_at)
            editor.add_credit(credit, now)
        editor.reserved += random.randint(0, editor.available) * pick([0, 1, 1])
        editor.reserved += pick([0, 0, 0, 50])  # as after a revoke, when the lots cannot cover it
        if random.random() < 0.6:
            editor.debt.incur(pick([3, 200, 3_000]))
        editor.finish_change(now)
        advance(editor, now := now + random.randint(1, 150 * MINUTE))
        yield figures(editor)
    for earmark in editor.earmarks:
        drawn = total_of(earmarks.settle(editor, earmark, 0, earmark.reserved, earmark.reserved))
        editor.debt.incur(earmark.reserved - drawn)
        editor.reserved -= earmark.reserved
    editor.finish_change(now)
    yield figures(editor)


def figures(editor):
    ended = {}
    for period in editor.ended:
        was = ended.get(period.allowance, (0, 0, 0))
        more = period.count, period.drawn, period.lapsed
        ended[period.allowance] = [a + b for a, b in zip(was, more, strict=True)]
    lots = [(lot.id, lot.remaining, lot.carried, lot.drawn) for lot in editor.live()]
    return lots, editor.available, editor.debt.amount, [*editor.alerts], ended


def one_by_one(editor, to):
    while (at := min(lot.expires_at for lot in editor.periods.values())) < to:
        resets.advance(editor, at)
    resets.advance(editor, to)


def test_an_idle_spell_gives_what_its_resets_give_one_by_one():
    for seed in seeds(150):
        assert [*history(seed, resets.advance)] == [*history(seed, one_by_one)], seed
