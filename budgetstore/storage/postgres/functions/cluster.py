"""The same functions as on plain PostgreSQL, in the form that Citus can route.

The coordinator hands a call on one account whole to that account's worker, where each statement
names one table and that account, and so takes Citus's fast path. A call on several runs on the
coordinator.
"""

from budgetstore.models import EARLY_PRUNED_IDS, AccountRow
from budgetstore.storage.postgres.functions import plain
from budgetstore.storage.postgres.functions.lists import STALE, Check, Lookup, Style

ENTRY_POINTS = ("read", "write")


class _RowByRow(Style):
    variables = "\n    r record;\n    rows_seen jsonb;\n    seen bigint;"
    in_scope = "t.account = this"

    def _places(self, table: str, condition: str) -> list[str]:
        places = [f"{self.table(table)} AS t WHERE {condition}"]
        if table == "pruned_ids":
            places.append(f"@schema@.{EARLY_PRUNED_IDS} AS t WHERE t.digest = r.id")
        return places

    def lookup(self, each: Lookup) -> str:
        reads = (
            f"""SELECT jsonb_agg(jsonb_build_array('{each.table}', to_jsonb(t))) INTO rows_seen
                    FROM {place};
                    found_rows := found_rows || coalesce(rows_seen, '[]');"""
            for place in self._places(each.table, each.condition)
        )
        return _for_each(each.source, *reads)

    def guard(self, each: Check) -> str:
        reads = (
            f"""SELECT {each.value} INTO seen FROM {place};
                    IF seen {each.fails_if} THEN {STALE} END IF;"""
            for place in self._places(each.table, each.condition)
        )
        return _for_each(each.source, *reads)

    def insert(self, source: str, target: str, values: str, ending: str) -> str:
        return _for_each(source, f"INSERT INTO {target} VALUES ({values}){ending};")


def _for_each(source: str, *statements: str) -> str:
    body = f"\n{' ' * 20}".join(statements)
    return f"""FOR r IN SELECT * FROM {source} LOOP
                    {body}
                END LOOP;"""


_START_WITH_ACCOUNT = """SELECT to_jsonb(t) INTO rows_seen FROM {accounts} AS t
        WHERE t.account = this;
        found_rows := jsonb_build_array(jsonb_build_array('accounts', rows_seen));"""
_ADD_ACCOUNT = """r := jsonb_populate_record(NULL::{accounts}, part -> 'new_account');
                INSERT INTO {accounts} ({columns}, shared) VALUES ({values}, false)
                ON CONFLICT DO NOTHING;"""

# Any node may write to an account, and their clocks differ, so the account notes its last index.
# It also notes having shared a write, without which no other account has a hold against it.
# That stays null, for unknown, in a row that was made some other way.
_DRAW = """IF (change ->> 'events')::integer > 0 THEN
            FOR n IN 0 .. jsonb_array_length(parts) - 1 LOOP
                this := parts -> n ->> 'account';
                SELECT last_index INTO seen FROM {accounts} WHERE account = this;
                highest := greatest(highest, seen);
            END LOOP;
            indexes := {draw_indexes}(highest, (change ->> 'events')::integer);
            drawn := indexes[cardinality(indexes)];
            FOR n IN 0 .. jsonb_array_length(parts) - 1 LOOP
                this := parts -> n ->> 'account';
                UPDATE {accounts} SET last_index = drawn,
                    shared = shared OR jsonb_array_length(parts) > 1
                WHERE account = this;
            END LOOP;
        END IF;"""

_DRAW_INDEXES = """
-- An index is a tick of 10 microseconds since 2025, and then ten bits for the node that drew it.
-- Citus starts each node's copy of a sequence at its number times 2^48. The rest is its last tick.
DECLARE
    node bigint;
    tick bigint;
    stored bigint;
BEGIN
    -- Raising inside this block frees the lock at once, and a sequence ignores that.
    BEGIN
        PERFORM pg_advisory_xact_lock({sequence}::regclass::oid::integer, 0);
        stored := nextval({sequence});
        node := stored >> 48;
        IF node > 1023 THEN
            RAISE 'commit indexes allow for Citus node groups up to 1023, not %', node;
        END IF;
        tick := greatest(stored - (node << 48), (above >> 10) + 1,
            ((extract(epoch FROM clock_timestamp()) - 1735689600) * 100000)::bigint);
        stored := setval({sequence}, (node << 48) + tick + wanted - 1);
        RAISE SQLSTATE 'BS002';
    EXCEPTION WHEN SQLSTATE 'BS002' THEN
        NULL;
    END;
    RETURN ARRAY(SELECT (t << 10) + node FROM generate_series(tick, tick + wanted - 1) AS t);
END"""

_MARK_SHARED = """
BEGIN
    UPDATE {accounts} SET shared = account IN (
        SELECT DISTINCT
            'tree:' || replace(replace(split_part(path, '/', 1), '%', '%25'), ':', '%3A')
        FROM (
            SELECT jsonb_array_elements_text(coalesce(also_under, '[]') || to_jsonb(budget)) AS path
            FROM {holds}
            WHERE also_under IS NOT NULL OR (capability_id IS NOT NULL AND budget IS NOT NULL)
        ) AS paths);
END"""

_ENTRY_POINT = """
DECLARE
    their_wait text := current_setting('lock_timeout');
    answer text;
    -- From the coordinator, only a SET LOCAL in a transaction or a block reaches the workers.
    everywhere text := 'DO $set$ BEGIN SET LOCAL %I = %L; END $set$';
BEGIN
    IF jsonb_array_length(wanted::jsonb) = 1 THEN
        RETURN {inner};
    END IF;
    EXECUTE format(everywhere, 'lock_timeout', wait);
    IF own::boolean THEN
        EXECUTE format(everywhere, 'synchronous_commit',
            coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'));
    END IF;
    answer := {inner};
    EXECUTE format(everywhere, 'lock_timeout', their_wait);
    RETURN answer;
END"""
_PROPAGATING = "text LANGUAGE plpgsql SET citus.propagate_set_commands = 'local'"


def statements() -> list[str]:
    style = _RowByRow()
    shared = plain.fragments(style)
    columns = AccountRow.__table__.columns.keys()
    names = shared | {
        "draw_indexes": style.table("draw_indexes"),
        "holds": style.table("holds"),
        "columns": ", ".join(columns),
        "values": ", ".join("this" if name == "account" else f"r.{name}" for name in columns),
    }
    draw_indexes = plain.create(
        names["draw_indexes"],
        "above bigint, wanted integer",
        "bigint[] LANGUAGE plpgsql",
        _DRAW_INDEXES.format_map(names),
    )
    marking = _MARK_SHARED.format_map(names)
    mark_shared = plain.create(style.table("mark_shared"), "", "void LANGUAGE plpgsql", marking)
    ours = {
        # Each time that Citus 14.0 runs a generic plan, it plans again and leaks the result.
        "plan_cache_mode": "force_custom_plan",
        "queue": "",  # a node cannot tell which rows the transaction has on another
        "highest": "greatest(index_floor, adoptable_through)",
        "draw": _DRAW.format_map(names),
        "start_with_account": _START_WITH_ACCOUNT.format_map(names),
        "add_account": _ADD_ACCOUNT.format_map(names),
        **{name: style.table(f"{name}_rows") for name in ENTRY_POINTS},
    }
    created = [draw_indexes, mark_shared, *plain.statements_from(shared | ours)]
    for name in ENTRY_POINTS:
        arguments = plain.SIGNATURES[name][0]
        passed = ", ".join(each.split()[0] for each in arguments.split(", "))
        body = _ENTRY_POINT.format(inner=f"{ours[name]}({passed})")
        created.append(plain.create(shared[name], arguments, _PROPAGATING, body))
    return created
