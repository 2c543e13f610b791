"""The query that answers each kind of `Question` that a rule can ask."""

from functools import singledispatch
from typing import Any

from sqlalchemy import func, select, text

from budgetstore.models import RARE_KIND
from budgetstore.rules.budgets.top_ups import LaterTopUps
from budgetstore.rules.core.state import StoredEvent
from budgetstore.rules.credits.drawn import Drawn
from budgetstore.rules.credits.refunds import Draw, Draws
from budgetstore.rules.holds.attempts import LiveRetries
from budgetstore.rules.holds.recording import PrunedUntil
from budgetstore.rules.ledger.facts import Question
from budgetstore.rules.limits.stock import OwnUse
from budgetstore.rules.limits.windows import Tally
from budgetstore.storage.queries import expired_holds, fetching, journal_state
from budgetstore.storage.retention import erasure
from budgetstore.storage.sums import answering
from budgetstore.storage.transaction import Transaction
from budgetstore.values.text.jsontext import to_json
from budgetstore.vocabulary import Disposition, EventKind


@singledispatch
def answer(question: Question[Any], tx: Transaction) -> Any:
    raise NotImplementedError(type(question))


def answer_all(
    questions: set[Question[Any]], tx: Transaction, cache: answering.SumCache, *, may_let_go: bool
) -> dict[Any, Any]:
    """Sums are answered together. They raise `TooMuchToSum` only if the caller may let go."""
    sums = {question for question in questions if isinstance(question, Tally | Drawn)}
    own_uses = {question for question in questions if isinstance(question, OwnUse)}
    with tx.in_time():
        # On a cluster, a true sum needs the account's lock or a snapshot of every node. A call
        # in the caller's transaction cannot take that snapshot, so it keeps the lock.
        may_let_go = may_let_go and (tx.repository.reads_one_instant or not tx.joined)
        found = answering.sum_calls(sums, tx, cache, may_let_go=may_let_go)
        found |= answering.sum_parents(own_uses, tx, cache, may_let_go=may_let_go)
        return found | {each: answer(each, tx) for each in questions - sums - own_uses}


@answer.register
def _live_retries(question: LiveRetries, tx: Transaction) -> list[str]:
    c, first = tx.repository.tables.holds.c, question.first_id
    query = select(c.hold_id).where(
        c.account == question.account,
        c.hold_id.between(f"{first}#1", f"{first}#:"),  # ":" sorts just after "9"
        func.coalesce(c.disposition, "").in_(
            [Disposition.OPEN.value, Disposition.RECONCILED.value]
        ),
    )
    return list(tx.connection.scalars(query))


@answer.register
def _draws(question: Draws, tx: Transaction) -> list[Draw]:
    in_account = tx.repository.tables.events.c.account == question.account
    its = tx.repository.of_holds([question.account])
    events = fetching.events(tx, in_account, its, hold_ids=to_json([question.hold_id]))
    return [draw for event in events for draw in event.details.get("draws", ())]


@answer.register
def _later_top_ups(question: LaterTopUps, tx: Transaction) -> list[StoredEvent]:
    c, place = tx.repository.tables.events.c, question.place
    its = c.account == place.account, c.budget == place.path, c.commit_index > question.after
    return fetching.events(tx, *its, c.kind == EventKind.TOP_UP.value, text(RARE_KIND))


@answer.register
def _pruned_until(_: PrunedUntil, tx: Transaction) -> int:
    return journal_state.pruned_until(tx, journal_state.journal(tx))


answer.register(expired_holds.holds_under)
answer.register(erasure.an_open_hold)
