"""Statements on the table of plans."""

from sqlalchemy import Text, cast, func, select

from budgetstore.rules.core.terms import Plans, Revision, by_name
from budgetstore.storage.rows import conversions
from budgetstore.storage.transaction import Transaction


def every(tx: Transaction) -> Plans:
    found = tx.connection.execute(tx.repository.tables.plans.select())
    return by_name(conversions.PLAN.states(found))


def latest(tx: Transaction, name: str) -> Revision | None:
    table = tx.repository.tables.plans
    query = table.select().where(table.c.name == name).order_by(table.c.revision.desc()).limit(1)
    return next(iter(conversions.PLAN.states(tx.connection.execute(query))), None)


def size(tx: Transaction) -> tuple[int, int]:
    """Count all revisions of all plans, and the characters of JSON in their limits."""
    characters = func.sum(func.length(cast(tx.repository.tables.plans.c.limits, Text)))
    revisions, total = tx.connection.execute(select(func.count(), characters)).one()
    return revisions, total or 0
