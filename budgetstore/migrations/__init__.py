"""Bring a database to this version's schema, by itself or from an application's own revision.

    def upgrade():
        budgetstore.migrations.upgrade(op.get_bind(), "0006")

The functions are imported on first use, because they need Alembic. Every `import alembic` imports
this package for its plugin, at a moment when Alembic is only half loaded.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from budgetstore.migrations.autogenerate import include_name

__all__ = ["current_revision", "distribute", "downgrade", "include_name", "upgrade", "upgrade_sql"]

if TYPE_CHECKING:
    from budgetstore.migrations.runner import (
        current_revision,
        distribute,
        downgrade,
        upgrade,
        upgrade_sql,
    )
else:

    def __getattr__(name: str) -> object:
        if name in __all__:
            return getattr(import_module("budgetstore.migrations.runner"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
