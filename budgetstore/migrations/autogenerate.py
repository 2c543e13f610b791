"""Keeps the store's tables out of an application's `alembic revision --autogenerate`.

Alembic loads this module in the middle of its own import, in every process that uses Alembic.
So this module's top level imports neither Alembic nor the models.
"""

from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from alembic.autogenerate.api import AutogenContext
    from alembic.operations.ops import UpgradeOps
    from alembic.runtime.plugins import Plugin
    from alembic.util import PriorityDispatchResult

VERSION_TABLE = "budgetstore_version"

# Tables are matched by whole name, because an application may have a `budgetstore_settings`.
TABLES = frozenset(
    {
        VERSION_TABLE,
        "budgetstore_accounts",
        "budgetstore_budgets",
        "budgetstore_checkpoints",
        "budgetstore_counters",
        "budgetstore_events",
        "budgetstore_fence",
        "budgetstore_holds",
        "budgetstore_journal",
        "budgetstore_mentions",
        "budgetstore_plans",
        "budgetstore_pruned_ids",
    }
)
_HIDDEN = TABLES | {"budgetstore_early_pruned_ids"}  # only Citus has this last table


def include_name(name: str | None, type_: str, parent_names: Mapping[Any, str | None]) -> bool:
    """An `include_name` hook for `context.configure` that skips the store's tables.

    It is needed only if `autogenerate_plugins` leaves out the store's plugin, or if the package
    was installed without its entry points.
    """
    table = name if type_ == "table" else parent_names.get("table_name")
    return table not in _HIDDEN


def _hide_tables(context: "AutogenContext", _: "UpgradeOps") -> "PriorityDispatchResult":
    # Filtering before the comparison, instead of deleting operations after it, also keeps
    # "Detected removed table" out of the application's log.
    from alembic.util import PriorityDispatchResult

    their_names, their_objects = context.run_name_filters, context.run_object_filters

    def in_database(name: str | None, type_: Any, parent_names: Any) -> bool:
        return include_name(name, type_, parent_names) and their_names(name, type_, parent_names)

    def in_metadata(object_: Any, name: Any, type_: Any, reflected: bool, compare_to: Any) -> bool:
        ours = type_ == "table" and name in TABLES
        return not ours and their_objects(object_, name, type_, reflected, compare_to)

    context.run_name_filters = in_database  # type: ignore[method-assign]
    context.run_object_filters = in_metadata  # type: ignore[method-assign]
    return PriorityDispatchResult.CONTINUE


class _PluginModule(ModuleType):
    """An iterable module: Alembic up to 1.20.0 iterates over a plugin, and later wants a module."""

    def __iter__(self) -> Iterator[ModuleType]:
        yield self

    def setup(self, plugin: "Plugin") -> None:
        from alembic.util import DispatchPriority

        plugin.add_autogenerate_comparator(
            _hide_tables, "autogenerate", priority=DispatchPriority.FIRST
        )


plugin = _PluginModule(__name__)
