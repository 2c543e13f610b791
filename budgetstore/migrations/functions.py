"""The PostgreSQL functions through which a call is one round trip. They know no budget rule.

`budgetstore_write` checks versions and ranges, adds differences and stores rows. `budgetstore_read`
returns rows. Both take JSON with a part for each account, which `storage.guards`, `storage.changes`
and `storage.loading` make. Like the revision that installs them, they may not change once released.

They are functions, and not single statements, for three reasons. Each statement in them sees what
was committed while an earlier one waited for a lock. Their settings need no trips to make and undo.
And their plans are kept by the server, whatever the driver or pooler.
"""

from alembic.operations import Operations

from budgetstore.migrations.sql import literal, qualified, statement


def _columns(**by_type: str) -> dict[str, str]:
    return {name: kind for kind, names in by_type.items() for name in names.split()}


COLUMNS = {
    "budgetstore_holds": _columns(
        text="account hold_id request_id capability_id disposition slot root budget",
        bigint="commit_index grant_index admitted_at attempts reserved_until closed_at "
        "version lanes",
        boolean="captured reaped",
        jsonb="held realized unaccounted owed also_under tags caps authority",
    ),
    "budgetstore_events": _columns(
        text="account event_id kind hold_id capability_id root budget",
        bigint="commit_index token recorded_at grant_index position lanes "
        "invocation_count_after exposed_after realized_after owed_after",
        boolean="allowed",
        jsonb="exposure realized unaccounted owed details tags caps authority",
    ),
    "budgetstore_budgets": _columns(
        text="account budget_id parent_id name path made_with limits",
        bigint="deadline version",
        boolean="cancelled",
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
_TABLES = ("fence", "journal", "accounts", "holds", "events", "budgets", "counters", "pruned_ids")

# A plan made while a table was tiny would go on scanning it as it grows. Ruling that out inflates
# the cost of what remains, which would set off the JIT compiler.
_SETTINGS = """
    SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off
    SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_generic_plan
    SET lock_timeout = '1s'"""

# A SET clause is undone before COMMIT, so what must last until then is set for the transaction.
_PREPARE = """
    setting := set_config('lock_timeout', wait, true);
    IF own::boolean THEN
        setting := set_config('idle_in_transaction_session_timeout', '5s', true);
        IF current_setting('synchronous_commit') = 'off' THEN
            setting := set_config('synchronous_commit', 'on', true);
        END IF;
    END IF;
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        -- A plain read could miss a claim made since the snapshot. A locking read fails instead.
        PERFORM FROM {fence} WHERE id = 1 FOR SHARE;
    END IF;"""

_STATE = """
-- Being STABLE, it reads every row as of one instant.
DECLARE
    part jsonb;
    this text;
    found_rows jsonb;
BEGIN
    FOR n IN 0 .. jsonb_array_length(wanted) - 1 LOOP
        part := wanted -> n;
        this := part ->> 'account';
        found_rows := jsonb_build_array(jsonb_build_array(
            'accounts', (SELECT to_jsonb(t) FROM {accounts} AS t WHERE t.account = this)));
        IF part ? 'holds' THEN
            found_rows := found_rows || {holds_by_id};
        END IF;
        IF part ? 'events' THEN
            found_rows := found_rows || {events_by_id};
        END IF;
        IF part ? 'pruned_ids' THEN
            found_rows := found_rows || {pruned_ids_by_id};
        END IF;
        IF part ? 'budgets' THEN
            found_rows := found_rows || {budgets_by_id};
        END IF;
        IF part ? 'counters' THEN
            found_rows := found_rows || (
                SELECT coalesce(jsonb_agg(jsonb_build_array('counters', t)), '[]')
                FROM jsonb_to_recordset(part -> 'counters')
                    AS r(budget_id text, resource text, since bigint)
                JOIN {counters} AS t ON t.account = this AND t.budget_id = r.budget_id
                    AND t.resource = r.resource AND t.ends_at > r.since);
        END IF;
        IF part ? 'inventories' THEN
            found_rows := found_rows || (
                SELECT coalesce(jsonb_agg(jsonb_build_array('counters', t)), '[]')
                FROM jsonb_to_recordset(part -> 'inventories') AS r(budget_id text, since bigint)
                JOIN {counters} AS t ON t.account = this AND t.budget_id = r.budget_id
                    AND t.ends_at > r.since);
        END IF;
        RETURN NEXT found_rows;
    END LOOP;
END"""

_BY_ID = """(
                SELECT coalesce(jsonb_agg(jsonb_build_array('{kind}', t)), '[]')
                FROM jsonb_array_elements_text(part -> '{kind}') AS r(id)
                JOIN {table} AS t ON {condition})"""

_READ = """
DECLARE
    parts jsonb := wanted::jsonb;
    fence jsonb;
    setting text;
BEGIN
    IF lock_token IS NULL THEN
        setting := set_config('lock_timeout', wait, true);
    ELSE {prepare}
    END IF;
    -- The fence comes first, as it does for `claim` and for migrations, so none can deadlock.
    SELECT to_jsonb(f) INTO fence FROM {fence} AS f WHERE id = 1;
    IF lock_token IS NOT NULL THEN
        FOR n IN 0 .. jsonb_array_length(parts) - 1 LOOP
            INSERT INTO {accounts} AS a (account, version, capability_id, grant_index)
            VALUES (parts -> n ->> 'account', lock_token::bigint,
                parts -> n ->> 'capability_id', (parts -> n ->> 'grant_index')::bigint)
            ON CONFLICT (account) DO UPDATE SET version = a.version;
        END LOOP;
    END IF;
    RETURN (SELECT jsonb_build_array(fence, jsonb_agg(s)) FROM {state}(parts) AS s);
END"""

_WRITE = """
DECLARE
    change jsonb := change_text::jsonb;
    parts jsonb := change -> 'parts';
    new_version bigint := change ->> 'token';
    part jsonb;
    this text;
    setting text;
    highest bigint;
    drawn bigint;
    indexes bigint[] := '{{}}';
    -- For each account: how far its stored usage is from what the caller assumed.
    shifts bigint[] := '{{}}';
    shift bigint[];
    assumed bigint[];
    added bigint[];
    ranges bigint[];
BEGIN {prepare}
    -- Raising inside this block takes back the write, and the locks with it.
    BEGIN
        SELECT {highest} INTO highest FROM {fence}
        WHERE id = 1 AND (change ->> 'revision')::bigint BETWEEN oldest_writer AND revision
            AND generation = (change ->> 'generation')::bigint
            AND lease_id IS NOT DISTINCT FROM change ->> 'lease_id'
            AND pruned = (change ->> 'pruned')::boolean;
        IF NOT FOUND THEN {stale} END IF;

        -- Each account's row is updated, not just locked, so that an older snapshot cannot write.
        FOR n IN 0 .. jsonb_array_length(parts) - 1 LOOP
            part := parts -> n;
            this := part ->> 'account';
            shift := '{{0,0,0,0}}';
            IF part ? 'new_account' THEN
                INSERT INTO {accounts}
                SELECT * FROM jsonb_populate_record(NULL::{accounts}, part -> 'new_account')
                ON CONFLICT DO NOTHING;
            ELSIF part ? 'added' THEN
                assumed := translate(part ->> 'assumed', '[]', '{{}}');
                added := translate(part ->> 'added', '[]', '{{}}');
                ranges := translate(part ->> 'ranges', '[]', '{{}}');
                UPDATE {accounts} SET version = (part ->> 'next_version')::bigint,
                    invocation_count = coalesce(invocation_count, 0) + added[1],
                    exposed = coalesce(exposed, 0) + added[2],
                    realized = coalesce(realized, 0) + added[3],
                    owed = coalesce(owed, 0) + added[4]
                WHERE account = this AND version = (part ->> 'version')::bigint
                    AND coalesce(invocation_count, 0) BETWEEN ranges[1] AND ranges[2]
                    AND coalesce(exposed + realized + owed, 0) BETWEEN ranges[3] AND ranges[4]
                    AND (NOT (part ->> 'pinned')::boolean
                        OR ARRAY[invocation_count, exposed, realized, owed] = assumed)
                RETURNING ARRAY[invocation_count - added[1] - assumed[1],
                    exposed - added[2] - assumed[2], realized - added[3] - assumed[3],
                    owed - added[4] - assumed[4]] INTO shift;
            ELSE
                UPDATE {accounts} SET version = version
                WHERE account = this AND version = (part ->> 'version')::bigint;
            END IF;
            IF NOT FOUND THEN {stale} END IF;
            shifts := shifts || shift;
            IF part ? 'budget_versions' THEN
                PERFORM FROM jsonb_to_recordset(part -> 'budget_versions')
                    AS r(id text, version bigint)
                WHERE r.version IS DISTINCT FROM (
                    SELECT t.version FROM {budgets} AS t
                    WHERE t.account = this AND t.budget_id = r.id)
                UNION ALL
                SELECT FROM jsonb_to_recordset(part -> 'gauges') AS r(
                    budget_id text, resource text, per text, ends_from bigint, ends_to bigint,
                    starts_from bigint, starts_to bigint, figures integer, low bigint, high bigint)
                WHERE (
                    SELECT coalesce(sum(t.consumed * (r.figures & 1)
                        + t.reserved * (r.figures >> 1 & 1) + t.unaccounted * (r.figures >> 2 & 1)
                        + t.owed * (r.figures >> 3 & 1)), 0) NOT BETWEEN r.low AND r.high
                    FROM {counters} AS t
                    WHERE t.account = this AND t.budget_id = r.budget_id AND t.resource = r.resource
                        AND t.ends_at BETWEEN r.ends_from AND r.ends_to
                        AND t.starts_at BETWEEN r.starts_from AND r.starts_to AND t.per = r.per);
                IF FOUND THEN {stale} END IF;
            END IF;
            IF part ? 'hold_versions' THEN
                PERFORM FROM jsonb_to_recordset(part -> 'hold_versions')
                    AS r(id text, version bigint)
                WHERE r.version IS DISTINCT FROM (
                    SELECT t.version FROM {holds} AS t WHERE t.account = this AND t.hold_id = r.id);
                IF FOUND THEN {stale} END IF;
            END IF;
            IF part ? 'unused_ids' THEN
                PERFORM FROM jsonb_array_elements_text(part -> 'unused_ids') AS r(id)
                JOIN {events} AS t ON t.event_id = r.id;
                IF FOUND THEN {stale} END IF;
            END IF;
            -- After the ids, since `prune` turns one into its digest without the account's lock.
            IF part ? 'unused_digests' THEN
                PERFORM FROM jsonb_array_elements_text(part -> 'unused_digests') AS r(id)
                JOIN {pruned_ids} AS t ON t.digest = r.id;
                IF FOUND THEN {stale} END IF;
            END IF;
        END LOOP;

        -- Drawn under the locks, so that they rise with each account's commits.
        FOR n IN 1 .. (change ->> 'events')::integer LOOP
            {draw}
            indexes := indexes || drawn;
        END LOOP;

        FOR n IN 0 .. jsonb_array_length(parts) - 1 LOOP
            part := parts -> n;
            this := part ->> 'account';
            IF part ? 'new_holds' THEN
                {insert_holds};
            END IF;
            IF part ? 'changed_holds' THEN
                {update_holds};
            END IF;
            IF part ? 'budgets' THEN
                {put_budgets};
            END IF;
            IF part ? 'counters' THEN
                {add_counters};
            END IF;
            IF part ? 'events' THEN
                {insert_events};
            END IF;
        END LOOP;
        IF drawn IS NULL THEN
            RAISE SQLSTATE 'BS002';
        END IF;
        RETURN json_build_object('indexes', indexes, 'shifts', shifts);
    EXCEPTION
        WHEN SQLSTATE 'BS002' THEN  -- the guard holds, and there was nothing to write
            RETURN json_build_object('indexes', indexes, 'shifts', shifts);
        -- Differences that were worked out from stale rows can break a constraint first.
        WHEN SQLSTATE 'BS001' OR unique_violation OR check_violation OR numeric_value_out_of_range
        THEN
            setting := SQLERRM;
    END;
    RETURN json_build_object(
        'failure', setting, 'state', {read}(first_account, wanted, wait, own, NULL)::json);
END"""

# Logical replication does not copy sequences, so after a cutover ours may be behind its table.
_HIGHEST = """greatest((SELECT max(commit_index) FROM {events}),
            (SELECT pruned_through FROM {journal} WHERE id = 1), 0)"""
_DRAW = """LOOP
                drawn := nextval({sequence});
                EXIT WHEN drawn > highest;
            END LOOP;"""

_SIGNATURES = {
    "state": ("wanted jsonb", "SETOF jsonb LANGUAGE plpgsql STABLE"),
    "read": (
        "first_account text, wanted text, wait text, own text, lock_token text",
        f"text LANGUAGE plpgsql{_SETTINGS}",
    ),
    "write": (
        "first_account text, change_text text, wanted text, wait text, own text",
        f"text LANGUAGE plpgsql{_SETTINGS}",
    ),
}


def install(op: Operations, schema: str | None) -> None:
    fragments = _fragments(schema)
    for name, template in (("state", _STATE), ("read", _READ), ("write", _WRITE)):
        arguments, result = _SIGNATURES[name]
        body, tag = template.format_map(fragments), ""
        while f"${tag}$" in body:
            tag += "_"
        heading = f"CREATE OR REPLACE FUNCTION {fragments[name]}({arguments})\nRETURNS {result}"
        op.execute(statement(f"{heading}\nAS ${tag}${body}\n${tag}$"))


def remove(op: Operations, schema: str | None) -> None:
    for name, (arguments, _) in _SIGNATURES.items():
        function = qualified(f"budgetstore_{name}", schema)
        op.execute(statement(f"DROP FUNCTION IF EXISTS {function}({arguments})"))


def _fragments(schema: str | None) -> dict[str, str]:
    names = {name: qualified(f"budgetstore_{name}", schema) for name in (*_TABLES, *_SIGNATURES)}
    sequence = literal(qualified("budgetstore_events_commit_index_seq", schema))
    lookups = {
        "holds": "t.account = this AND t.hold_id = r.id",
        "budgets": "t.account = this AND t.budget_id = r.id",
        # An event's id is unique in the whole database.
        "events": "t.event_id = r.id",
        "pruned_ids": "t.digest = r.id",
    }
    return {
        **names,
        **_row_statements(names),
        **{
            f"{kind}_by_id": _BY_ID.format(kind=kind, table=names[kind], condition=condition)
            for kind, condition in lookups.items()
        },
        "prepare": _PREPARE.format_map(names),
        "highest": _HIGHEST.format_map(names),
        "draw": _DRAW.format(sequence=sequence),
        "stale": "RAISE 'a guard failed' USING ERRCODE = 'BS001';",
    }


def _row_statements(names: dict[str, str]) -> dict[str, str]:
    def given(table: str, key: str, **extra: str) -> str:
        columns = COLUMNS[f"budgetstore_{table}"] | extra
        listed = ", ".join(f'"{name}" {kind}' for name, kind in columns.items())
        return f"jsonb_to_recordset(part -> '{key}') AS r({listed})"

    def insert(table: str, source: str, **computed: str) -> str:
        columns = COLUMNS[f"budgetstore_{table}"]
        values = ", ".join(({"account": "this"} | computed).get(c, f"r.{c}") for c in columns)
        target = f"{names[table]} AS t ({', '.join(columns)})"
        return f"INSERT INTO {target}\n{' ' * 16}SELECT {values}\n{' ' * 16}FROM {source}"

    def assignments(table: str, source: str, **computed: str) -> str:
        changing = (name for name in COLUMNS[f"budgetstore_{table}"] if name not in _FIXED)
        return ", ".join(f"{name} = {computed.get(name, f'{source}.{name}')}" for name in changing)

    index = "indexes[-r.commit_index]"  # a provisional index of -n stands for the nth drawn
    usage = ("invocation_count", "exposed", "realized", "owed")
    added = [f"{f} = t.{f} + excluded.{f}" for f in ("consumed", "reserved", "unaccounted", "owed")]
    terms = [f"{name} = excluded.{name}" for name in ("window_limit", "top_up", "alerted")]
    latest = "last_admitted_at = greatest(t.last_admitted_at, excluded.last_admitted_at)"
    return {
        "insert_holds": insert(
            "holds", given("holds", "new_holds"), commit_index=index, version="new_version"
        ),
        "update_holds": (
            f"UPDATE {names['holds']} AS t SET {assignments('holds', 'r', version='new_version')}"
            f" FROM {given('holds', 'changed_holds')}"
            " WHERE t.account = this AND t.hold_id = r.hold_id"
        ),
        "put_budgets": (
            insert("budgets", given("budgets", "budgets"), version="new_version")
            + " ON CONFLICT ON CONSTRAINT pk_budgetstore_budgets"
            + f" DO UPDATE SET {assignments('budgets', 'excluded')}"
        ),
        "add_counters": (
            insert("counters", given("counters", "counters"))
            + " ON CONFLICT ON CONSTRAINT pk_budgetstore_counters"
            + f" DO UPDATE SET {', '.join([*added, *terms, latest])}"
        ),
        "insert_events": insert(
            "events",
            given("events", "events", ends_with="integer"),
            commit_index=index,
            token="new_version",
            event_id="concat(r.event_id, indexes[r.ends_with])",
            **{
                f"{n}_after": f"r.{n}_after + shifts[4 * n + {at}]" for at, n in enumerate(usage, 1)
            },
        ),
    }
