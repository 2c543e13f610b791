"""A copy of the cluster's write function for each shard, which names that shard's own tables.

A statement on a distributed table is planned anew each time, because Citus 14.0 leaks memory
whenever it reuses a plan. A statement on a shard's own table does not pass through Citus, so it
keeps its plan. A write that cannot use a copy runs `budgetstore_write_rows`, which is only slower.
"""

from budgetstore.storage.postgres.functions import plain
from budgetstore.storage.postgres.functions.lists import named
from budgetstore.storage.postgres.functions.plain import WRITE_ARGUMENTS, function
from budgetstore.storage.postgres.functions.shard_locks import THIS_NODE_ONLY

_ARGUMENTS = ", ".join(WRITE_ARGUMENTS)
_TYPES = ", ".join("text" for _ in WRITE_ARGUMENTS)
_PLACEHOLDERS = ", ".join(f"${n}" for n, _ in enumerate(WRITE_ARGUMENTS, 1))

# A shard's copy of the write function bypasses Citus, so this function first takes the locks that
# Citus would have taken. It pins the shard for every write on one account, with a copy or without.
_WRITE_ON_SHARD = f"""
-- Returns null, having written nothing, if the account's shard has no copy that can be used.
DECLARE
    {plain.HEADER}
    shard_copy text := '{named("write_")}'
        || get_shard_id_for_distribution_column('{named("accounts")}', first_account);
    answer text;
BEGIN
    answer := set_config('lock_timeout', header.wait, true);
    -- `claim` and migrations lock the fence's table, and not the shard that the copy reads.
    LOCK TABLE {named("fence")} IN ACCESS SHARE MODE;
    PERFORM {named("pin_shards")}(ARRAY[first_account]);
    IF to_regproc(shard_copy) IS NULL
        -- A snapshot from earlier in the transaction could miss a shard move.
        OR current_setting('transaction_isolation') <> 'read committed'
        -- Citus would then use a second connection, whose locks the copy would wait for.
        OR NOT current_setting('citus.enable_local_execution')::boolean
    THEN
        RETURN NULL;
    END IF;
    EXECUTE 'SELECT ' || shard_copy || '({_PLACEHOLDERS})'
    INTO answer USING {_ARGUMENTS};
    RETURN answer;
END"""
_WRITE_ON_SHARD_SETTINGS = f"""text LANGUAGE plpgsql {THIS_NODE_ONLY}
SET plan_cache_mode = force_custom_plan SET lock_timeout = '1s'"""

# A copy first checks that its shards are on this worker, since a move leaves the old tables behind
# for a while. It never runs on the coordinator (group 0), where a caller's transaction may already
# have changed those shards over another connection.
_COPY = """BEGIN
    IF cardinality(%1$L::bigint[]) <> (
        SELECT count(*) FROM pg_dist_placement WHERE shardid = ANY (%1$L::bigint[])
            AND groupid = (SELECT nullif(groupid, 0) FROM pg_dist_local_group))
    THEN RETURN NULL; END IF;
%2$s;
END"""

_REFRESH = f"""
-- Creates the copies that are missing, and drops the copies that are out of date.
DECLARE
    original pg_proc;
    account_shard record;
    shard record;
    shards bigint[];
    source text;
    wanted jsonb := '{{}}';
    copy_name text;
BEGIN
    -- An older revision's function may remain under the same name, with other arguments.
    SELECT * INTO original FROM pg_proc WHERE oid = '{named("write_rows")}({_TYPES})'::regprocedure;
    -- Shards that Citus itself replicates get no copy, since it would write to only one replica.
    FOR account_shard IN
        SELECT * FROM pg_dist_shard JOIN pg_dist_partition USING (logicalrelid)
        WHERE logicalrelid = to_regclass('{named("accounts")}') AND repmodel = 's'
    LOOP
        source := original.prosrc;
        shards := '{{}}';
        -- A reference table has a single shard, whose range of hashes is null.
        FOR shard IN
            SELECT shardid, '@schema@.' || relname AS name
            FROM pg_dist_shard JOIN pg_class ON oid = logicalrelid
            WHERE relnamespace = original.pronamespace
                AND strpos(source, '@schema@.' || relname || ' AS t') > 0
                AND (shardminvalue = account_shard.shardminvalue) IS NOT FALSE
            ORDER BY shardid
        LOOP
            shards := shards || shard.shardid;
            source := replace(
                source, shard.name || ' AS t', shard.name || '_' || shard.shardid || ' AS t');
        END LOOP;
        wanted := wanted || jsonb_build_object('budgetstore_write_' || account_shard.shardid,
            format($copy${_COPY}$copy$, shards, source));
    END LOOP;
    FOR copy_name, source IN
        SELECT proname, prosrc FROM pg_proc
        WHERE pronamespace = original.pronamespace AND proname ~ '^budgetstore_write_[0-9]+$'
    LOOP
        IF wanted ->> copy_name = source THEN
            wanted := wanted - copy_name;
        ELSE
            EXECUTE 'DROP FUNCTION ' || '@schema@.' || copy_name;
        END IF;
    END LOOP;
    FOR copy_name, source IN SELECT * FROM jsonb_each_text(wanted) LOOP
        EXECUTE format($copy$CREATE FUNCTION %s(%s)
RETURNS {plain.SETTINGS.format_map(plain.FRAGMENTS)} AS %L$copy$,
            '@schema@.' || copy_name, pg_get_function_arguments(original.oid), source);
    END LOOP;
END"""


def statements() -> list[str]:
    return [
        function("write_on_shard", WRITE_ARGUMENTS, _WRITE_ON_SHARD_SETTINGS, _WRITE_ON_SHARD),
        function("refresh_shard_copies", (), "void LANGUAGE plpgsql", _REFRESH),
    ]
