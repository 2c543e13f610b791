"""Turns the steps of a write, and the lookups of a read, into PL/pgSQL.

Each list reaches a function as one argument: the text of an array of a composite type. The function
loops over it with the variable `r`, and runs one plain statement for each item.
"""

from collections.abc import Iterable, Mapping
from textwrap import indent

from budgetstore.storage.calls.lookups import LOOKUPS
from budgetstore.storage.calls.steps import FIELD, GUARDED_STEPS, NUMBERED_STEPS, STEPS, Step
from budgetstore.storage.rows.conversions import USAGE, USAGE_AFTER
from budgetstore.storage.rows.tables import Table

FAIL = "RAISE 'a guard failed' USING ERRCODE = 'BS001';"
_TYPES = {int: "bigint", str: "text", bool: "boolean"}

# What the write works out for a numbered row. An index of -n stands for the nth that it drew.
_NUMBERED = {
    "commit_index": "indexes[-r.commit_index]",
    "event_id": "coalesce(r.event_id || indexes[r.ends_with], r.event_id)",
    # A subscript has 32 bits, and a plan may work it out even where CASE would skip it.
    "hold_index": "coalesce(indexes[greatest(-r.hold_index, 0)], r.hold_index)",
    **{name: f"r.{name} + shifts[4 * r.nth_grant + {n}]" for n, name in enumerate(USAGE_AFTER, 1)},
}
_SHIFT = ", ".join(f"t.{name} - r.{name} - r.added_{name}" for name in USAGE)


def named(short_name: str) -> str:
    return f"@schema@.budgetstore_{short_name}"


def composite_type(name: str, fields: Mapping[str, str]) -> str:
    columns = ",\n".join(f'    "{field}" {kind}' for field, kind in fields.items())
    return f"CREATE TYPE {named(name)} AS (\n{columns});"


def _type_of(table: Table, field: str) -> str:
    if field in table.documents:
        return "jsonb"
    return _TYPES[table.c[field].type.python_type] if field in table.c else "bigint"


def item_types() -> list[str]:
    types = []
    for name, step in STEPS.items():
        fields = {field: _type_of(step.table, field) for field in step.fields}
        if name == "events":
            # Which of the drawn indexes its id ends with, and which of the write's grants it is on.
            fields |= {"ends_with": "integer", "nth_grant": "integer"}
        types.append(composite_type(f"call_{name}", fields))
    return types


def in_plpgsql(sql: str, item: str = "r") -> str:
    return FIELD.sub(rf"{item}.\1", sql.replace(":new_version", "header.new_version"))


def for_each(argument: str, item_type: str, statements: Iterable[str]) -> str:
    return f"""IF {argument} IS NOT NULL THEN
    DECLARE r {named(item_type)};
    BEGIN FOREACH r IN ARRAY {argument}::{named(item_type)}[] LOOP
{indent(chr(10).join(statements), " " * 8)}
    END LOOP; END;
END IF;"""


def _routed(key: str, *, cluster: bool) -> str:
    """On a cluster, the account tells Citus which shard has the rows."""
    return f"t.account = :account AND {key}" if cluster and key != "account = :account" else key


def _sources(table: str, key: str, id_field: str, *, cluster: bool) -> list[str]:
    """Where to look for an item's rows, as what follows FROM."""
    sources = [f"{named(table)} AS t WHERE {_routed(key, cluster=cluster)}"]
    if cluster and table == "pruned_ids":
        sources.append(f"{named('early_pruned_ids')} AS t WHERE digest = :{id_field}")
    return sources


def lookups(*, cluster: bool) -> str:
    blocks = []
    for name, (table, condition) in LOOKUPS.items():
        key = condition.format(holds=named("holds"))
        statements = (
            in_plpgsql(f"RETURN QUERY SELECT json_build_array('{table}', to_json(t))\nFROM {each};")
            for each in _sources(table, key, "id", cluster=cluster)
        )
        blocks.append(for_each(name, "call_lookups", statements))
    return "\n".join(blocks)


def guarded_steps(*, cluster: bool) -> str:
    blocks = []
    for name, step in GUARDED_STEPS.items():
        statements = (_check_and_store if step.updates else _check)(step, cluster=cluster)
        blocks.append(for_each(name, f"call_{name}", map(in_plpgsql, statements)))
    return "\n".join(blocks)


def _check(step: Step, *, cluster: bool) -> Iterable[str]:
    """Statements that fail the write unless an item's stored rows meet the step's requirement."""
    for source in _sources(step.table.short_name, step.key, "digest", cluster=cluster):
        yield f"SELECT ({step.requires}) IS TRUE INTO passes\nFROM {source};"
        yield f"IF NOT coalesce(passes, {step.may_be_absent}) THEN {FAIL} END IF;"


def _check_and_store(step: Step, *, cluster: bool) -> Iterable[str]:
    """Statements that update an item's row if it meets the requirement, or add it, or else fail."""
    table, key = step.table.short_name, _routed(step.key, cluster=cluster)
    changes = ",\n    ".join(f"{name} = {value}" for name, value in step.updates.items())
    condition = f"{key}\n    AND {step.requires}" if step.requires else key
    # A grant also notes its shift, which the numbered steps add to the usage in its events.
    returning = f"\nRETURNING ARRAY[{_SHIFT}] INTO shift" if step is STEPS["grants"] else ""
    yield f"UPDATE {named(table)} AS t SET {changes}\nWHERE {condition}{returning};"
    if step.inserts:
        # If the row is there, and the update failed its guard, then this inserts nothing.
        values = f"VALUES ({', '.join(step.inserts.values())})"
        insert = f"{_insert_into(step)}\n{values}\nON CONFLICT DO NOTHING{returning};"
        yield f"IF NOT FOUND AND {step.may_be_absent} THEN\n{indent(insert, '    ')}\nEND IF;"
    yield f"IF NOT FOUND THEN {FAIL} END IF;"
    if returning:
        yield "shifts := shifts || shift;"


def _insert_into(step: Step) -> str:
    return f"INSERT INTO {named(step.table.short_name)} AS t ({', '.join(step.inserts)})"


def numbered_steps(*, cluster: bool) -> str:
    """The inserts of new holds, mentions and events.

    A plain server inserts each list in one statement, which opens the table's indexes only once.
    Citus cannot send such a statement to one shard, so a cluster inserts row by row.
    """
    blocks = []
    for name, step in NUMBERED_STEPS.items():
        computed = {field: _NUMBERED[field] for field in step.inserts if field in _NUMBERED}
        if cluster:
            statements = [f"r.{field} := {value};" for field, value in computed.items()]
            values = in_plpgsql(", ".join(step.inserts.values()))
            statements.append(f"{_insert_into(step)}\nVALUES ({values});")
            blocks.append(for_each(name, f"call_{name}", statements))
        else:
            values = in_plpgsql(", ".join((dict(step.inserts) | computed).values()))
            items = f"unnest({name}::{named(f'call_{name}')}[])"
            insert = f"{_insert_into(step)}\nSELECT {values}\nFROM {items} AS r;"
            blocks.append(f"IF {name} IS NOT NULL THEN\n{indent(insert, '    ')}\nEND IF;")
    return "\n".join(blocks)
