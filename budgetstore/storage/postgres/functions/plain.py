"""The PostgreSQL functions through which a call takes one round trip.

`budgetstore_write` checks a call's guard and stores its changes. `budgetstore_read` returns rows.
They are functions, and not single statements, for three reasons. Each statement in them sees what
was committed while an earlier one waited for a lock. Their settings need no trips to make and undo.
And the server keeps their plans, whatever the driver or pooler.
"""

from collections.abc import Iterable, Mapping
from textwrap import indent

from budgetstore.storage.calls.lookups import LOOKUPS, Lookup
from budgetstore.storage.calls.steps import FENCE, STEPS
from budgetstore.storage.connections.faults import IDLE_TIMEOUT
from budgetstore.storage.postgres.functions import lists
from budgetstore.storage.postgres.functions.lists import FAIL, named

# Every argument is text, which all drivers send alike. Each but the first is an array of items.
READ_ARGUMENTS = ("first_account", "header_text", "locks", *LOOKUPS)
WRITE_ARGUMENTS = ("first_account", "header_text", *STEPS)

_HEADER = {
    "namespace": "text",  # the schema that the store means, quoted and with its dot, or nothing
    "wait": "text",  # for each lock, in milliseconds
    "own": "boolean",  # whether the transaction is the store's own, and not the caller's
    "accounts": "integer",
    "events": "integer",
    "new_version": "bigint",
    # The fence as the store last saw it.
    **dict(zip(FENCE.fields, ("bigint", "bigint", "text", "boolean"), strict=True)),
}
HEADER = f"header {named('call')} := (header_text::{named('call')}[])[1];"
_LOCK = {"account": "text", "capability_id": "text", "grant_index": "bigint"}
_LOOKUP = dict(zip(Lookup._fields, ("text",) * 3 + ("bigint",) * 3, strict=True))

# A plan made while a table was tiny would go on scanning that table as it grows. Ruling scans out
# inflates the cost of any that remain, which would start the JIT compiler. The clause for
# lock_timeout is there to put the caller's value back when the function returns.
SETTINGS = """text LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = {plan_cache_mode} SET lock_timeout = '1s'"""

_OPENING = """
    -- A function names its tables' schema, which may since have been renamed.
    IF {names_another_schema} THEN
        RAISE undefined_function USING MESSAGE = 'the functions were installed in another schema';
    END IF;
    ignored := set_config('lock_timeout', header.wait, true);"""
_NAMES_ANOTHER_SCHEMA = (
    f"to_regclass(header.namespace || 'budgetstore_fence') <> '{named('fence')}'::regclass"
)

_BEFORE_LOCKING = f"""
    -- A SET clause is undone before COMMIT, so what must last until then is set here.
    IF header.own THEN
        ignored := set_config('idle_in_transaction_session_timeout', '{IDLE_TIMEOUT}s', true);
        IF current_setting('synchronous_commit') = 'off' THEN
            ignored := set_config('synchronous_commit', 'on', true);
        END IF;
    END IF;
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        -- A plain read could miss a claim made since the snapshot. A locking read fails instead.
        PERFORM FROM {named("fence")} AS t WHERE id = 1 FOR SHARE;
    END IF;"""

_FIND = f"""
-- Being STABLE, this function reads every row as of one instant.
BEGIN
{{lookups}}
    PERFORM FROM {named("fence")} AS t WHERE id = 1 AND generation = known_generation::bigint;
    IF NOT FOUND THEN
        RETURN QUERY SELECT json_build_array('plans', to_json(t)) FROM {named("plans")} AS t;
    END IF;
END"""

_LOCK_ACCOUNT = f"""INSERT INTO {named("accounts")} AS t (version, {", ".join(_LOCK)})
VALUES (header.new_version, {", ".join(f"r.{name}" for name in _LOCK)})
ON CONFLICT (account) DO UPDATE SET version = t.version;"""

_READ = f"""
DECLARE
    {HEADER}
    fence json;
    ignored text;
BEGIN{_OPENING}
    IF locks IS NOT NULL THEN{indent(_BEFORE_LOCKING, "    ")}
    END IF;
    -- The fence is locked first, as it is by `claim` and by migrations, so that none can deadlock.
    SELECT to_json(t) INTO fence FROM {named("fence")} AS t WHERE id = 1;{{prepare_read}}
{indent(lists.for_each("locks", "call_locks", [_LOCK_ACCOUNT]), "    ")}
    RETURN (SELECT json_build_array(fence, json_agg(found_row))
        FROM {named("find")}(header.generation::text, {", ".join(LOOKUPS)}) AS found_row);
END"""

_WRITE = f"""
DECLARE
    {HEADER}
    ignored text;
    passes boolean;
    highest bigint;
    indexes bigint[];
    -- Four figures for each grant: how far its stored usage was from what the rules saw.
    shifts bigint[];
    shift bigint[];
BEGIN{_OPENING}{_BEFORE_LOCKING}
    -- Raising inside this block takes back the write, and releases its locks.
    BEGIN
        SELECT {{highest}} INTO highest FROM {named("fence")} AS t
        WHERE {FENCE.key} AND {lists.in_plpgsql(FENCE.requires, "header")};
        IF NOT FOUND THEN {FAIL} END IF;
{{prepare_write}}
{{guarded_steps}}
        IF header.events = 0 THEN
            RAISE SQLSTATE 'BS002';
        END IF;
        -- Indexes are drawn under the accounts' locks, so they rise with each account's commits.
{{draw}}
{{numbered_steps}}
        RETURN array_to_json(indexes || shifts);
    EXCEPTION
        WHEN SQLSTATE 'BS002' THEN  -- the guard holds, and there is nothing to write
            RETURN '[]';
        -- Differences that were worked out from stale rows can break a constraint first.
        WHEN SQLSTATE 'BS001' OR unique_violation OR check_violation OR numeric_value_out_of_range
        THEN
            RETURN to_json(SQLERRM);
    END;
END"""

# Each commit wakes all who wait for a row, but only the first who waits for an advisory lock. A
# transaction that is the caller's, or that has written, may hold the row already, so never queues.
_QUEUE = f"""IF header.own AND pg_current_xact_id_if_assigned() IS NULL THEN
    ignored := pg_advisory_xact_lock(hashtextextended('{named("accounts")}' || first_account, 0));
END IF;"""

# Not max(), whose plan from when the table was empty would go on reading every event.
_HIGHEST = f"""greatest(
            (SELECT commit_index FROM {named("events")} ORDER BY commit_index DESC LIMIT 1),
            (SELECT pruned_through FROM {named("journal")} WHERE id = 1), 0)"""

SEQUENCE = f"'{named('events_commit_index_seq')}'"
_DRAW = f"""DECLARE drawn bigint;
BEGIN WHILE coalesce(cardinality(indexes), 0) < header.events LOOP
    drawn := nextval({SEQUENCE});
    IF drawn > highest THEN
        indexes := indexes || drawn;
    ELSE
        -- Logical replication does not copy sequences, so after a cutover this one is behind.
        -- Under this lock each other writer draws only once, too few to overtake the jump.
        ignored := pg_advisory_xact_lock({SEQUENCE}::regclass::oid::integer, 0);
        IF highest - nextval({SEQUENCE}) > 10000
            AND has_sequence_privilege({SEQUENCE}, 'UPDATE')
        THEN
            drawn := setval({SEQUENCE}, highest);
        END IF;
    END IF;
END LOOP; END;"""

# The parts that a cluster has its own of.
FRAGMENTS = {
    "plan_cache_mode": "force_generic_plan",
    "names_another_schema": _NAMES_ANOTHER_SCHEMA,
    "highest": _HIGHEST,
    "prepare_read": "",
    "prepare_write": _QUEUE,
    "draw": _DRAW,
}


def function(name: str, arguments: Iterable[str], result: str, body: str) -> str:
    listed = ", ".join(each if " " in each else f"{each} text" for each in arguments)
    return f"CREATE FUNCTION {named(name)}({listed})\nRETURNS {result}\nAS $body${body}\n$body$;"


def statements(
    fragments: Mapping[str, str] = FRAGMENTS, suffix: str = "", *, cluster: bool = False
) -> list[str]:
    """The types, and then the functions. `suffix` goes on the names of the read and the write."""
    blocks = {
        "prepare_write": fragments["prepare_write"],
        "draw": fragments["draw"],
        "guarded_steps": lists.guarded_steps(cluster=cluster),
        "numbered_steps": lists.numbered_steps(cluster=cluster),
    }
    parts = {**fragments, **{name: indent(sql, " " * 8) for name, sql in blocks.items()}}
    find = _FIND.format(lookups=indent(lists.lookups(cluster=cluster), "    "))
    result = SETTINGS.format_map(parts)
    return [
        lists.composite_type("call", _HEADER),
        lists.composite_type("call_locks", _LOCK),
        lists.composite_type("call_lookups", _LOOKUP),
        *lists.item_types(),
        function(
            "find", ("known_generation", *LOOKUPS), "SETOF json LANGUAGE plpgsql STABLE", find
        ),
        function(f"read{suffix}", READ_ARGUMENTS, result, _READ.format_map(parts)),
        function(f"write{suffix}", WRITE_ARGUMENTS, result, _WRITE.format_map(parts)),
    ]
