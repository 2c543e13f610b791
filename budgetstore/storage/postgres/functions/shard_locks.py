"""The locks that keep an account's shards in place until a transaction ends.

A move or a split waits for a shard's writers through a lock that Citus 14.0 names by the shard's
position. Splitting an earlier shard changes that position, and a move would then copy the shard
without waiting, and lose their charges. So a writer also makes every split wait for it.
"""

from budgetstore.storage.postgres.functions.lists import named
from budgetstore.storage.postgres.functions.plain import function

# As a split ends, it locks every distributed table on every worker, in a mode that SHARE blocks.
# A move takes no such lock there. Calls never write this table, so they do not block each other.
_DELAY_SPLITS = f"""
-- This runs as its owner, because LOCK TABLE would need the caller to have UPDATE on the table.
BEGIN
    LOCK TABLE {named("checkpoints")} IN SHARE MODE;
END"""
# With DDL propagation off, LOCK TABLE locks only this node's table.
THIS_NODE_ONLY = "SET citus.enable_ddl_propagation = off"


def _delay_moves(account: str) -> str:
    return f"""-- No row matches, but Citus takes the lock on the shard's position.
UPDATE {named("accounts")} AS t SET version = 0
WHERE t.account = {account} AND version <> version;"""


# This must run on the account's own node. Splits come first, so that the position cannot change.
PIN_HERE = f"PERFORM {named('delay_splits')}();\n{_delay_moves('first_account')}"
# A move locks the coordinator before the workers, so taking the same order avoids a deadlock.
# Citus sends a function to the account's node only if the call is in the FROM clause.
PIN_FROM_ANY_NODE = f"{_delay_moves('r.account')}\nPERFORM FROM {named('pin_shard')}(r.account);"


def statements() -> list[str]:
    result = "void LANGUAGE plpgsql"
    return [
        function("delay_splits", (), f"{result} SECURITY DEFINER {THIS_NODE_ONLY}", _DELAY_SPLITS),
        function(
            "pin_shard",
            ("first_account",),
            f"{result} SET plan_cache_mode = force_custom_plan",
            f"\nBEGIN\n{PIN_HERE}\nEND",
        ),
    ]
