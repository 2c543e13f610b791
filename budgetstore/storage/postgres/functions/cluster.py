"""The same functions as on plain PostgreSQL, in the form that Citus can route.

The coordinator sends a call on one account to that account's worker, as a single command. A call on
several accounts runs on the coordinator. Each statement names one table and one account, which lets
Citus route it without its full planner.
"""

from budgetstore.storage.postgres.functions import lists, plain, shard_copies, shard_locks
from budgetstore.storage.postgres.functions.lists import named
from budgetstore.storage.postgres.functions.plain import SEQUENCE, function


def _for_each_account(statement: str) -> str:
    return "\n".join(
        lists.for_each(name, f"call_{name}", [statement]) for name in ("grants", "trees")
    )


def _pin(*arguments: str) -> str:
    """Pin the shards of the lists' accounts. Sorting makes a read and its write pick one worker."""
    each = (f"SELECT account FROM unnest({name}::{named(f'call_{name}')}[])" for name in arguments)
    return f"PERFORM {named('pin_shards')}(ARRAY({' UNION '.join(each)} ORDER BY 1));"


# Indexes come from the nodes' clocks, which differ, so an account's row keeps its `last_index` and
# the next is drawn above that. `shared` says whether a write has ever covered this account and
# another. If none has, no other account has a hold that counts against this one. Null is unknown.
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
-- An index is tick * 1024 + node, where a tick is 10 microseconds, counted from the start of 2025.
-- Citus starts each node's sequence at node * 2^48. The lower bits hold the last tick used.
DECLARE
    node bigint;
    tick bigint;
    stored bigint;
BEGIN
    -- Rolling this block back releases the lock at once, and does not undo the `setval`.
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
-- Works out each account's `shared` from its holds, for rows that these functions did not write.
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
    -- Citus passes SET LOCAL on to the workers only from within a transaction or a DO block.
    everywhere text := 'DO $set$ BEGIN SET LOCAL %I = %L; END $set$';
BEGIN
    IF header.accounts = 1 THEN
        RETURN {{on_one_account}};
    END IF;
    EXECUTE format(everywhere, 'lock_timeout', header.wait);
    IF header.own THEN
        EXECUTE format(everywhere, 'synchronous_commit',
            coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'));
    END IF;
    answer := {{through_citus}};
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
    # No write queues, since its transaction may hold the account's row through another node.
    # `budgetstore_write_on_shard` has already pinned the shard of a write on one account.
    "prepare_write": f"IF header.accounts > 1 THEN\n    {_pin('grants', 'trees')}\nEND IF;",
    "prepare_read": f"\n    IF locks IS NOT NULL THEN\n        {_pin('locks')}\n    END IF;",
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
        *shard_locks.statements(),
        *shard_copies.statements(),
    ]
    for name, arguments in (("read", plain.READ_ARGUMENTS), ("write", plain.WRITE_ARGUMENTS)):
        passed = ", ".join(arguments)
        through_citus = on_one_account = f"{named(f'{name}_rows')}({passed})"
        if name == "write":
            on_one_account = f"coalesce({named('write_on_shard')}({passed}),\n{through_citus})"
        body = _ENTRY_POINT.format(on_one_account=on_one_account, through_citus=through_citus)
        script.append(function(name, arguments, _PROPAGATING, body))
    return script
