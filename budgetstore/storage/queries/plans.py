"""Statements on the table of plans."""

from sqlalchemy import Text, cast, func, select

from budgetstore.rules.core.terms import Plans, Revision, by_name
from budgetstore.storage.rows import conversions
from budgetstore.storage.transaction import Transaction


def every(tx: Transaction) -> Plans:
    table = tx.repository.tables.plans
    found = tx.connection.execute(table.select()).all()
    return by_name(conversions.PLAN.state(table.record(row)) for row in found)


def latest(tx: Transaction, name: str) -> Revision | None:
    table = tx.repository.tables.plans
    query = table.select().where(table.c.name == name).order_by(table.c.revision.desc()).limit(1)
    row = tx.connection.execute(query).first()
    return None if row is None else conversions.PLAN.state(table.record(row))


def size(tx: Transaction) -> tuple[int, int]:
    """Count all revisions of all plans, and the characters of JSON in their limits."""
    characters = func.sum(func.length(cast(tx.repository.tables.plans.c.limits, Text)))
    revisions, total = tx.connection.execute(select(func.count(), characters)).one()
    return revisions, total or 0
