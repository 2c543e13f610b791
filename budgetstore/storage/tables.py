"""The models' tables in the store's schema, with each column as the driver sees it."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, TableClause, Text, TypeDecorator, column, table
from sqlalchemy.types import TypeEngine

from budgetstore import models


def _plain_type(source: Column[Any]) -> TypeEngine[Any]:
    stored = source.type.impl_instance if isinstance(source.type, TypeDecorator) else source.type
    return {int: BigInteger, str: Text, bool: Boolean}[stored.python_type]()  # type: ignore[no-any-return]


class Tables:
    def __init__(self, schema: str | None) -> None:
        def plain(model: type[models.Base]) -> TableClause:
            source = models.Base.metadata.tables[model.__tablename__]
            columns = (column(each.name, _plain_type(each)) for each in source.columns)
            return table(source.name, *columns, schema=schema)

        self.schema = schema
        self.fence = plain(models.FenceRow)
        self.accounts = plain(models.AccountRow)
        self.holds = plain(models.HoldRow)
        self.events = plain(models.EventRow)
        self.budgets = plain(models.BudgetRow)
        self.counters = plain(models.CounterRow)
        self.journal = plain(models.JournalRow)
        self.checkpoints = plain(models.CheckpointRow)
        self.pruned_ids = plain(models.PrunedIdRow)


def key_of(target: TableClause) -> list[str]:
    return [each.name for each in models.Base.metadata.tables[target.name].primary_key]


def changing_columns(target: TableClause) -> list[str]:
    """The columns that a later write may replace. Leaving the rest alone spares their indexes."""
    names = [each.name for each in target.columns if each.name not in key_of(target)]
    return [name for name in names if name not in _FIXED]


_FIXED = {
    *("capability_id", "grant_index", "max_invocations", "max_total_cost"),
    *("hold_id", "request_id", "authority_id", "lease_id", "epoch", "admitted_at"),
    *("root", "budget", "also_under", "parent_id", "name", "path", "made_with", "deadline", "per"),
}
