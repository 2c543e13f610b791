"""The locks that keep accounts' shards in place until a transaction ends.

A move or a split waits for a shard's writers through a lock that Citus 14.0 names by the shard's
position. Splitting an earlier shard changes that position, and a move would then copy the shard
without waiting, and lose their charges. So a writer also makes every split wait for it.
"""

from budgetstore.storage.postgres.functions.lists import named
from budgetstore.storage.postgres.functions.plain import function

# With DDL propagation off, LOCK TABLE locks only this node's table.
THIS_NODE_ONLY = "SET citus.enable_ddl_propagation = off"

# Moves and splits take their locks on every node, so locking on one node holds them up.
_LOCK_SHARDS = f"""
-- This runs as its owner, because an application's role may not take either lock.
DECLARE
    pinned text;
BEGIN
    -- A split must lock every distributed table before it commits. Calls never write this one, and
    -- a move locks it only on the coordinator.
    LOCK TABLE {named("checkpoints")} IN SHARE MODE;
    -- The positions can no longer change. Mode 5 is SHARE, which Citus's own writes take.
    FOREACH pinned IN ARRAY accounts LOOP
        PERFORM lock_shard_metadata(5,
            ARRAY[get_shard_id_for_distribution_column('{named("accounts")}', pinned)]);
    END LOOP;
END"""
_AS_OWNER = "SECURITY DEFINER SET search_path = pg_catalog, pg_temp"

_PIN_SHARDS = f"""
DECLARE
    pinned text;
BEGIN
    -- No row matches, but Citus waits for any move or split of the shard. Waiting for that split
    -- while holding it up would be a deadlock.
    FOREACH pinned IN ARRAY accounts LOOP
        UPDATE {named("accounts")} SET version = 0 WHERE account = pinned AND version <> version;
    END LOOP;
    -- Citus sends a call in the FROM clause to its first argument's worker.
    PERFORM FROM {named("lock_shards")}(accounts[1], accounts);
END"""


def statements() -> list[str]:
    result, accounts = "void LANGUAGE plpgsql", "accounts text[]"
    as_owner = f"{result} {THIS_NODE_ONLY}\n{_AS_OWNER}"
    replanned = f"{result} SET plan_cache_mode = force_custom_plan"
    return [
        function("lock_shards", ("first_account", accounts), as_owner, _LOCK_SHARDS),
        function("pin_shards", (accounts,), replanned, _PIN_SHARDS),
    ]
