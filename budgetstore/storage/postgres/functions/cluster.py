"""The same functions as on plain PostgreSQL, in the form that Citus can route.

The coordinator hands a call on one account whole to that account's worker. There each statement
names one table and that account, and so takes Citus's fast path. A call on several accounts runs on
the coordinator.
"""

from budgetstore.storage.postgres.functions import lists, plain
from budgetstore.storage.postgres.functions.lists import named
from budgetstore.storage.postgres.functions.plain import SEQUENCE, function


def _for_each_account(statement: str) -> str:
    return "\n".join(
        lists.for_each(name, f"call_{name}", [statement]) for name in ("grants", "trees")
    )


# Any node may write to an account, and their clocks differ, so the account's row notes its last
# index. It also notes whether the account has ever shared a write with another. If it has not, no
# other account has a hold against it. Null means unknown.
_DRAW = "\n".join(
    [
        _for_each_account(
            f"SELECT greatest(highest, last_index) INTO highest FROM {named('accounts')} AS t\n"
            "WHERE t.account = r.account;"
        ),
        f"indexes := {named('draw_indexes')}(highest, header.events);",
        "highest := indexes[header.events];",
        _for_each_account(
            f"UPDATE {named('accounts')} AS t\n"
            "SET last_index = highest,\n"
            "    shared = (shared AND r.version IS NOT NULL) OR header.accounts > 1\n"
            "WHERE t.account = r.account;"
        ),
    ]
)

_DRAW_INDEXES = f"""
-- An index is a tick of 10 microseconds since 2025, and then ten bits for the node that drew it.
-- Citus starts each node's copy of a sequence at its number times 2^48. The rest is its last tick.
DECLARE
    node bigint;
    tick bigint;
    stored bigint;
BEGIN
    -- Raising inside this block frees the lock at once, and a sequence ignores that.
    BEGIN
        PERFORM pg_advisory_xact_lock({SEQUENCE}::regclass::oid::integer, 0);
        stored := nextval({SEQUENCE});
        node := stored >> 48;
        IF node > 1023 THEN
            RAISE 'commit indexes allow for Citus node groups up to 1023, not %', node;
        END IF;
        tick := greatest(stored - (node << 48), (above >> 10) + 1,
            ((extract(epoch FROM clock_timestamp()) - 1735689600) * 100000)::bigint);
        stored := setval({SEQUENCE}, (node << 48) + tick + wanted - 1);
        RAISE SQLSTATE 'BS002';
    EXCEPTION WHEN SQLSTATE 'BS002' THEN
        NULL;
    END;
    RETURN ARRAY(SELECT (t << 10) + node FROM generate_series(tick, tick + wanted - 1) AS t);
END"""

_MARK_SHARED = f"""
BEGIN
    UPDATE {named("accounts")} SET shared = account IN (
        SELECT DISTINCT
            'tree:' || replace(replace(split_part(path, '/', 1), '%', '%25'), ':', '%3A')
        FROM (
            SELECT jsonb_array_elements_text(coalesce(also_under, '[]') || to_jsonb(budget)) AS path
            FROM {named("holds")}
            WHERE also_under IS NOT NULL OR (capability_id IS NOT NULL AND budget IS NOT NULL)
        ) AS paths);
END"""

_ENTRY_POINT = f"""
DECLARE
    {plain.HEADER}
    their_wait text := current_setting('lock_timeout');
    answer text;
    -- From the coordinator, only a SET LOCAL in a transaction or a block reaches the workers.
    everywhere text := 'DO $set$ BEGIN SET LOCAL %I = %L; END $set$';
BEGIN
    IF header.accounts = 1 THEN
        RETURN {{inner}};
    END IF;
    EXECUTE format(everywhere, 'lock_timeout', header.wait);
    IF header.own THEN
        EXECUTE format(everywhere, 'synchronous_commit',
            coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'));
    END IF;
    answer := {{inner}};
    EXECUTE format(everywhere, 'lock_timeout', their_wait);
    RETURN answer;
END"""
_PROPAGATING = "text LANGUAGE plpgsql SET citus.propagate_set_commands = 'local'"

_FRAGMENTS = {
    # Each time that Citus 14.0 runs a generic plan, it plans again and leaks the result.
    "plan_cache_mode": "force_custom_plan",
    # A worker does not have the caller's search path, so it can judge only a named schema.
    "names_another_schema": f"header.namespace <> '' AND {plain.FRAGMENTS['names_another_schema']}",
    "highest": "greatest(index_floor, adoptable_through)",
    "queue": "",  # a node cannot tell which rows the transaction has locked on another node
    "draw": _DRAW,
}


def statements() -> list[str]:
    script = [
        function(
            "draw_indexes",
            ("above bigint", "wanted integer"),
            "bigint[] LANGUAGE plpgsql",
            _DRAW_INDEXES,
        ),
        function("mark_shared", (), "void LANGUAGE plpgsql", _MARK_SHARED),
        *plain.statements(_FRAGMENTS, "_rows", cluster=True),
    ]
    for name, arguments in (("read", plain.READ_ARGUMENTS), ("write", plain.WRITE_ARGUMENTS)):
        inner = f"{named(f'{name}_rows')}({', '.join(arguments)})"
        script.append(function(name, arguments, _PROPAGATING, _ENTRY_POINT.format(inner=inner)))
    return script
