"""The queries behind the questions that refunds and revocations ask."""

from sqlalchemy import text

from budgetstore.models import RARE_KIND
from budgetstore.rules.budgets.top_ups import LaterTopUps
from budgetstore.rules.core.state import Entry
from budgetstore.rules.credits.refunds import Draw, Draws
from budgetstore.storage import rows
from budgetstore.storage.answers import answer
from budgetstore.storage.transaction import Transaction
from budgetstore.values.jsontext import to_json
from budgetstore.values.vocabulary import EventKind


@answer.register
def _draws(question: Draws, tx: Transaction) -> list[Draw]:
    table = tx.repository.tables.events
    of_the_hold = tx.repository.of_holds_in([question.account])
    query = table.select().where(table.c.account == question.account, of_the_hold)
    found = tx.connection.execute(query, {"hold_ids": to_json([question.hold_id])})
    events = sorted(map(table.record, found), key=lambda event: event["commit_index"])
    return [draw for event in events for draw in event.get("details", {}).get("draws", ())]


@answer.register
def _later_top_ups(question: LaterTopUps, tx: Transaction) -> list[Entry]:
    table, place = tx.repository.tables.events, question.place
    query = table.select().where(
        table.c.account == place.account,
        table.c.budget == place.path,
        table.c.kind == EventKind.TOP_UP.value,
        text(RARE_KIND),
        table.c.commit_index > question.after,
    )
    return [rows.EVENT.state(table.record(row)) for row in tx.connection.execute(query)]
