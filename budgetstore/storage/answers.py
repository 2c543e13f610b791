"""The query behind each kind of question that rules ask."""

from functools import reduce, singledispatch
from typing import Any

from sqlalchemy import select

from budgetstore.rules.core import shares
from budgetstore.rules.core.facts import Question
from budgetstore.rules.core.state import Share
from budgetstore.rules.limits.stock import InChildren
from budgetstore.rules.limits.windows import Tally
from budgetstore.storage import tallies
from budgetstore.storage.tallies import Drafts
from budgetstore.storage.transaction import Transaction
from budgetstore.values.instants import BEGINNING, FOREVER


@singledispatch
def answer(question: Question[Any], tx: Transaction) -> Any:
    raise NotImplementedError(type(question))


def answer_all(questions: set[Question[Any]], tx: Transaction, drafts: Drafts) -> dict[Any, Any]:
    """Tallies are answered together, and may raise `tallies.Unread`."""
    sums = {question for question in questions if isinstance(question, Tally)}
    with tx.in_time():
        found = tallies.answers(sums, tx, drafts) if sums else {}
        return found | {question: answer(question, tx) for question in questions - sums}


@answer.register
def _in_children(question: InChildren, tx: Transaction) -> Share:
    t, place = tx.repository.tables, question.place
    b, c = t.budgets.c, t.counters.c
    children = select(b.budget_id).where(b.account == place.account, b.parent_id == place.id)
    figures = c.consumed, c.reserved, c.unaccounted, c.owed
    query = select(*figures).where(
        c.account == place.account,
        tx.repository.in_query(c.budget_id, children),
        c.resource == question.resource,
        c.ends_at == FOREVER,
        c.starts_at == BEGINNING,
    )
    # Not in SQL: a hold that names several of them counts in each, so the sum may pass 64 bits.
    return reduce(shares.plus, map(tuple, tx.connection.execute(query)), shares.NO_SHARE)
