"""What a balance has paid for the calls admitted since an instant."""

from collections import Counter
from collections.abc import Iterator, Sequence

from sqlalchemy import select

from budgetstore.rules.core import shares
from budgetstore.rules.core.state import Hold
from budgetstore.rules.credits import lots
from budgetstore.rules.credits.drawn import Drawings, Drawn
from budgetstore.rules.credits.refunds import Draw
from budgetstore.storage import listing, subtrees
from budgetstore.storage.transaction import Transaction
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.jsontext import to_json
from budgetstore.values.paths import lineage_of

_NO_LOT = "unlimited@"


def drawn(question: Drawn, tx: Transaction) -> Drawings:
    by_allowance: Counter[str] = Counter()
    total = reserved = 0
    for holds in _holds(question, tx):
        for hold in holds:
            reserved += shares.tree_shares(hold).get(question.resource, shares.NO_SHARE)[1]
        for draw in _draws(question, tx, holds):
            total += draw["amount"]
            if not lots.is_credit(draw["lot"]):
                by_allowance[draw["lot"].partition("@")[0]] += draw["amount"]
    paid = {name: amount for name, amount in by_allowance.items() if amount}
    return Drawings(paid, total, reserved, not _is_pruned(question, tx))


def _holds(question: Drawn, tx: Transaction) -> Iterator[list[Hold]]:
    table, place = tx.repository.tables.holds, question.place
    tx.ensure_begun()  # a server-side cursor needs a transaction
    home = tx.repository.home_of(tx, place.account, complete=True)
    since = table.select().where(table.c.admitted_at >= question.since)
    for part in subtrees.parts(tx, table, place, home):
        for chunk in tx.stream(since.where(part, *subtrees.at_home(table, home))):
            yield [hold for hold in listing.as_holds(tx, chunk) if place in lineage_of(hold.places)]


def _draws(question: Drawn, tx: Transaction, holds: Sequence[Hold]) -> Iterator[Draw]:
    levels = {hold.hold_id: lineage_of(hold.places).index(question.place) for hold in holds}
    table = tx.repository.tables.events
    theirs = tx.repository.of_holds_in(sorted({hold.account for hold in holds}))
    found = tx.connection.execute(table.select().where(theirs), {"hold_ids": to_json([*levels])})
    for event in map(table.record, found):
        ours = levels[event["hold_id"]], question.resource
        for draw in event.get("details", {}).get("draws", ()):
            if (draw["level"], draw["resource"]) == ours and draw.get("lot", _NO_LOT) != _NO_LOT:
                yield draw


def _is_pruned(question: Drawn, tx: Transaction) -> bool:
    c = tx.repository.tables.checkpoints.c
    pruned = select(c.scope).where(
        c.account == question.place.account,
        c.scope == question.place.id,
        c.resource == question.resource,
        c.ends_at == FOREVER,
        c.starts_at == BEGINNING,
        c.last_admitted_at >= question.since,
    )
    return tx.connection.scalar(pruned) is not None
