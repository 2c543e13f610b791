"""The query behind each kind of question that rules ask."""

from functools import singledispatch
from typing import Any

from sqlalchemy import select

from budgetstore.rules.core import shares
from budgetstore.rules.core.facts import Question
from budgetstore.rules.core.state import Share
from budgetstore.rules.limits.windows import Tally
from budgetstore.storage import listing
from budgetstore.storage.transaction import Transaction
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.limit_names import lag


@singledispatch
def answer(question: Question[Any], tx: Transaction) -> Any:
    raise NotImplementedError(type(question))


@answer.register
def _tally(question: Tally, tx: Transaction) -> tuple[list[Share], bool]:
    t, place, spans = tx.repository.tables, question.place, question.spans
    span, until = spans[0], spans[-1].ends_at - lag(spans[-1].per)
    mark = t.checkpoints.c
    pruned = select(mark.scope).where(
        mark.account == place.account,
        mark.scope == place.id,
        mark.resource == span.resource,
        mark.ends_at == FOREVER,
        mark.starts_at == BEGINNING,
        mark.last_admitted_at >= span.starts_at,
    )
    c = t.holds.c
    within = t.holds.select().where(c.admitted_at >= span.starts_at, c.admitted_at < until)
    own = c.root == place.root, *listing.within_tree(t.holds, place), c.also_under.is_(None)
    totals = [shares.NO_SHARE for _ in spans]
    tx.ensure_begun()  # a server-side cursor needs a transaction
    for query in (within.where(*own), within.where(c.also_under.is_not(None))):
        for chunk in tx.stream(query):
            holds = listing.as_holds(tx, chunk)
            totals = [*map(shares.plus, totals, (shares.total_in(each, holds) for each in spans))]
    return totals, tx.connection.scalar(pruned) is not None
