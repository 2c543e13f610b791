"""The export format lists its fields itself, so it has to be kept in step with the models."""

from contextlib import closing
from dataclasses import fields

from budgetstore import Resource
from budgetstore.operations.audit.rebuild import Rebuild
from budgetstore.operations.audit.temporary_storage import open_scratch
from budgetstore.operations.formats import export_format
from budgetstore.storage.rows.tables import Table, Tables

# Each belongs to one database alone.
STAYS_BEHIND = {"journal": {"id", "numbered_through"}, "accounts": {"version"}}
STAYS_BEHIND["events"] = {"hold_index"}  # an export has every id in full


def test_every_column_is_exported_rebuilt_or_meant_to_stay_behind():
    """If this fails after version 3 is released, add a version rather than change that one."""
    with closing(open_scratch()) as scratch:
        rebuilt = {each.name for each in Rebuild(scratch).rebuilt}
    columns = {
        name: set(table.columns) - STAYS_BEHIND.get(name, set())
        for name, table in vars(Tables(None)).items()
        if isinstance(table, Table) and name not in {"fence", *rebuilt}
    }
    columns["fence"] = {"name", *(field.name for field in fields(Resource))}
    assert {kind.table: set(kind.fields) for kind in export_format.RECORD_TYPES} == columns
