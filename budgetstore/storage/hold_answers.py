"""The queries behind the questions that rules ask about holds."""

from sqlalchemy import Text, cast, exists, func, select

from budgetstore.rules.holds.attempts import LiveRetries
from budgetstore.rules.holds.reaping import MOST_CLOSED, Expired
from budgetstore.storage import subtrees
from budgetstore.storage.answers import answer
from budgetstore.storage.transaction import Transaction
from budgetstore.values.paths import place_of
from budgetstore.values.vocabulary import Disposition


@answer.register
def _live_retries(question: LiveRetries, tx: Transaction) -> list[str]:
    c, first = tx.repository.tables.holds.c, question.first_id
    query = select(c.hold_id).where(
        c.account == question.account,
        c.hold_id.between(f"{first}#1", f"{first}#:"),  # ":" follows the digits
        func.coalesce(c.disposition, "").in_(
            [Disposition.OPEN.value, Disposition.RECONCILED.value]
        ),
    )
    return list(tx.connection.scalars(query))


@answer.register
def _expired(question: Expired, tx: Transaction) -> list[str]:
    c, place = tx.repository.tables.holds.c, place_of(question.path)
    home = tx.repository.home_of(tx, place.account, complete=False)
    also = tx.repository.texts(cast(c.also_under, Text))
    named = select(also).where(subtrees.within(also, place)).correlate(c.also_under.table)
    query = select(c.hold_id).where(
        *subtrees.at_home(tx.repository.tables.holds, home),
        c.closed_at.is_(None),
        c.reserved_until <= question.now,
        subtrees.within(c.budget, place) | exists(named),
    )
    query = query.order_by(c.reserved_until, c.commit_index).limit(MOST_CLOSED)
    return list(tx.connection.scalars(query))
