"""What the PostgreSQL functions do with each list in an account's part: look up, check or store.

In each piece of SQL, `r` is an item of the list, `t` a stored row and `this` the account. A `Style`
turns the pieces into statements. Plain PostgreSQL takes a whole list at once, and Citus each item.
"""

from typing import NamedTuple


def _columns(**by_type: str) -> dict[str, str]:
    return {name: kind for kind, names in by_type.items() for name in names.split()}


COLUMNS = {
    "budgetstore_holds": _columns(
        text="account hold_id request_id capability_id disposition slot root budget",
        bigint="commit_index grant_index admitted_at attempts reserved_until closed_at "
        "version lanes",
        boolean="captured reaped ttl_implied",
        jsonb="held realized unaccounted owed also_under tags caps authority",
    ),
    "budgetstore_events": _columns(
        text="account event_id kind hold_id capability_id root budget",
        bigint="commit_index token recorded_at grant_index position lanes hold_index "
        "invocation_count_after exposed_after realized_after owed_after",
        boolean="allowed",
        jsonb="exposure realized unaccounted owed details tags caps authority",
    ),
    "budgetstore_mentions": _columns(text="account path prefix", bigint="commit_index ordinal"),
    "budgetstore_budgets": _columns(
        text="account budget_id parent_id name path made_with limits plan",
        bigint="deadline version",
        boolean="cancelled",
        jsonb="wallets terms suspension",
    ),
    "budgetstore_counters": _columns(
        text="account budget_id resource per alerted",
        bigint="ends_at starts_at consumed reserved unaccounted owed window_limit top_up "
        "last_admitted_at",
    ),
}
# What a later write to a row leaves as it is.
_FIXED = {
    *("account", "commit_index", "hold_id", "request_id", "capability_id", "grant_index", "caps"),
    *("admitted_at", "root", "budget", "also_under", "authority", "budget_id", "parent_id"),
    *("name", "path", "made_with", "deadline"),
}
_OURS = "t.account = this"
STALE = "RAISE 'a guard failed' USING ERRCODE = 'BS001';"


class Lookup(NamedTuple):
    source: str
    table: str
    condition: str


class Check(NamedTuple):
    source: str
    table: str
    condition: str
    value: str  # a number selected from `t`, or null if no row matches
    fails_if: str  # what follows that value in a condition


class Style:
    """Rows are found one key at a time. A join planned on a small table walks its whole index."""

    variables = ""
    # Event ids and digests are unique in the whole database, whatever their account.
    in_scope = "true"

    def table(self, name: str) -> str:
        return f"@schema@.budgetstore_{name}"

    def lookup(self, each: Lookup) -> str:
        return f"""found_rows := found_rows || (
                SELECT coalesce(jsonb_agg(jsonb_build_array('{each.table}', t)), '[]')
                FROM {each.source}, LATERAL (
                    SELECT * FROM {self.table(each.table)} AS t WHERE {each.condition} OFFSET 0
                ) AS t);"""

    def guard(self, each: Check) -> str:
        return f"""PERFORM FROM {each.source}
                WHERE (SELECT {each.value}
                    FROM {self.table(each.table)} AS t WHERE {each.condition}) {each.fails_if};
                IF FOUND THEN {STALE} END IF;"""

    def insert(self, source: str, target: str, values: str, ending: str) -> str:
        return f"""INSERT INTO {target}
                SELECT {values}
                FROM {source}{ending};"""

    def update(self, key: str, table: str, change: str, condition: str) -> str:
        name = self.table(table)
        return f"""DECLARE r record; BEGIN
                    FOR i IN 0 .. jsonb_array_length(part -> '{key}') - 1 LOOP
                        r := jsonb_populate_record(NULL::{name}, part -> '{key}' -> i);
                        UPDATE {name} AS t SET {change} WHERE {condition};
                        IF NOT FOUND THEN {STALE} END IF;
                    END LOOP;
                END;"""


def fragments(style: Style) -> dict[str, str]:
    lookups = {key: style.lookup(each) for key, each in _lookups(style).items()}
    guards = {key: style.guard(each) for key, each in _guards(style).items()}
    stores = _stores(style)
    # It checks versions too. Failing before indexes are drawn leaves no gap in them.
    guards["changed_holds"] = stores.pop("changed_holds")
    return {
        "lookups": _if_listed(lookups),
        "guards": _if_listed(guards),
        "stores": _if_listed(stores),
    }


def _if_listed(statements: dict[str, str]) -> str:
    return "".join(
        f"\n{' ' * 12}IF part ? '{key}' THEN\n{' ' * 16}{sql}\n{' ' * 12}END IF;"
        for key, sql in statements.items()
    )


def _ids(key: str) -> str:
    return f"jsonb_array_elements_text(part -> '{key}') AS r(id)"


def _records(key: str, columns: str) -> str:
    return f"jsonb_to_recordset(part -> '{key}') AS r({columns})"


def _lookups(style: Style) -> dict[str, Lookup]:
    live_counters = f"{_OURS} AND t.budget_id = r.budget_id AND t.ends_at > r.since"
    return {
        "holds": Lookup(_ids("holds"), "holds", f"{_OURS} AND t.hold_id = r.id"),
        "events": Lookup(_ids("events"), "events", f"{style.in_scope} AND t.event_id = r.id"),
        "usual_events": Lookup(
            _records("usual_events", "hold_id text, kind text"),
            "events",
            f"{_OURS} AND t.kind IN (r.kind, 'consume') AND t.hold_index = (SELECT h.commit_index"
            f" FROM {style.table('holds')} AS h WHERE h.account = this AND h.hold_id = r.hold_id)",
        ),
        "pruned_ids": Lookup(
            _ids("pruned_ids"), "pruned_ids", f"{style.in_scope} AND t.digest = r.id"
        ),
        "budgets": Lookup(_ids("budgets"), "budgets", f"{_OURS} AND t.budget_id = r.id"),
        "counters": Lookup(
            _records(
                "counters",
                "budget_id text, resource text, since bigint, gap_from bigint, gap_to bigint",
            ),
            "counters",
            f"{live_counters} AND t.resource = r.resource AND (r.gap_to IS NULL"
            " OR t.ends_at > r.gap_to OR 2 * t.starts_at - t.ends_at <= r.gap_from)",
        ),
        "inventories": Lookup(
            _records("inventories", "budget_id text, since bigint"), "counters", live_counters
        ),
    }


_GAUGE = Check(
    _records(
        "gauges",
        """budget_id text, resource text, per text, ends_from bigint, ends_to bigint,
                    starts_from bigint, starts_to bigint, figures integer,
                    low bigint, high bigint""",
    ),
    "counters",
    f"""{_OURS} AND t.budget_id = r.budget_id AND t.resource = r.resource
                        AND t.ends_at BETWEEN r.ends_from AND r.ends_to
                        AND t.starts_at BETWEEN r.starts_from AND r.starts_to AND t.per = r.per""",
    """(coalesce(sum(t.consumed * (r.figures & 1)
                        + t.reserved * (r.figures >> 1 & 1) + t.unaccounted * (r.figures >> 2 & 1)
                        + t.owed * (r.figures >> 3 & 1)), 0) BETWEEN r.low AND r.high)::integer""",
    "= 0",
)


def _guards(style: Style) -> dict[str, Check]:
    def unchanged(key: str, table: str, id_column: str) -> Check:
        source, row = _records(key, "id text, version bigint"), f"{_OURS} AND t.{id_column} = r.id"
        return Check(source, table, row, "t.version", "IS DISTINCT FROM r.version")

    def unused(key: str, table: str, id_column: str) -> Check:
        return Check(_ids(key), table, f"{style.in_scope} AND t.{id_column} = r.id", "1", "= 1")

    return {
        "budget_versions": unchanged("budget_versions", "budgets", "budget_id"),
        "gauges": _GAUGE,
        "hold_versions": unchanged("hold_versions", "holds", "hold_id"),
        "unused_ids": unused("unused_ids", "events", "event_id"),
        # After the ids, since `prune` turns one into its digest without the account's lock.
        "unused_digests": unused("unused_digests", "pruned_ids", "digest"),
    }


def _stores(style: Style) -> dict[str, str]:
    def given(table: str, key: str, **extra: str) -> str:
        columns = COLUMNS[f"budgetstore_{table}"] | extra
        return _records(key, ", ".join(f'"{name}" {kind}' for name, kind in columns.items()))

    def insert(table: str, source: str, if_there: str = "", **computed: str) -> str:
        columns = COLUMNS[f"budgetstore_{table}"]
        values = ", ".join(({"account": "this"} | computed).get(c, f"r.{c}") for c in columns)
        target = f"{style.table(table)} AS t ({', '.join(columns)})"
        conflict = f" ON CONFLICT ON CONSTRAINT pk_budgetstore_{table} DO UPDATE SET {if_there}"
        return style.insert(source, target, values, conflict if if_there else "")

    def assignments(table: str, source: str, **computed: str) -> str:
        changing = (name for name in COLUMNS[f"budgetstore_{table}"] if name not in _FIXED)
        return ", ".join(f"{name} = {computed.get(name, f'{source}.{name}')}" for name in changing)

    index = "indexes[-r.commit_index]"  # a provisional index of -n stands for the nth drawn
    usage = ("invocation_count", "exposed", "realized", "owed")
    added = [f"{f} = t.{f} + excluded.{f}" for f in ("consumed", "reserved", "unaccounted", "owed")]
    terms = [f"{name} = excluded.{name}" for name in ("window_limit", "top_up", "alerted")]
    latest = "last_admitted_at = greatest(t.last_admitted_at, excluded.last_admitted_at)"
    # Always true, unless working it out overflows. That fails the write as any guard does, and
    # spares most counters a gauge of their own.
    used = " + ".join(f"(t.{f} + excluded.{f})" for f in ("consumed", "reserved", "owed"))
    storable = f" WHERE {used} IS NOT NULL"
    return {
        "new_holds": insert(
            "holds", given("holds", "new_holds"), commit_index=index, version="new_version"
        ),
        "changed_holds": style.update(
            "changed_holds",
            "holds",
            assignments("holds", "r", version="new_version"),
            f"{_OURS} AND t.hold_id = r.hold_id AND t.version = r.version",
        ),
        "budgets": insert(
            "budgets",
            given("budgets", "budgets"),
            assignments("budgets", "excluded"),
            version="new_version",
        ),
        "counters": insert(
            "counters",
            given("counters", "counters"),
            ", ".join([*added, *terms, latest]) + storable,
        ),
        "mentions": insert("mentions", given("mentions", "mentions"), commit_index=index),
        "events": insert(
            "events",
            given("events", "events", ends_with="integer"),
            commit_index=index,
            token="new_version",
            event_id="coalesce(r.event_id || indexes[r.ends_with], r.event_id)",
            # A subscript has 32 bits, and a plan may work it out even where CASE would skip it.
            hold_index="coalesce(indexes[greatest(-r.hold_index, 0)], r.hold_index)",
            **{
                f"{n}_after": f"r.{n}_after + shifts[4 * n + {at}]" for at, n in enumerate(usage, 1)
            },
        ),
    }
