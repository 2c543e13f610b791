"""The PostgreSQL functions through which a call is one round trip. They know no budget rule.

`budgetstore_write` checks versions and ranges, adds differences and stores rows. `budgetstore_read`
returns rows. Both take JSON with a part for each account. `lists` has what they do with each list
in a part.

They are functions, and not single statements, for three reasons. Each statement in them sees what
was committed while an earlier one waited for a lock. Their settings need no trips to make and undo.
And their plans are kept by the server, whatever the driver or pooler.
"""

from budgetstore.storage.postgres.functions import lists
from budgetstore.storage.postgres.functions.lists import STALE, Style

_TABLES = ("fence", "journal", "accounts", "events", "plans")

# A plan made while a table was tiny would go on scanning it as it grows. Ruling that out inflates
# the cost of what remains, which would set off the JIT compiler.
_SETTINGS = """
    SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off
    SET enable_mergejoin = off SET jit = off SET plan_cache_mode = {plan_cache_mode}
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
    found_rows jsonb;{variables}
BEGIN
    FOR n IN 0 .. jsonb_array_length(wanted) - 1 LOOP
        part := wanted -> n;
        this := part ->> 'account';
        {start_with_account}
        {lookups}
        IF part ? 'plans_of' THEN  -- the generation whose plans the caller has
            PERFORM FROM {fence} WHERE id = 1 AND generation = (part ->> 'plans_of')::bigint;
            IF NOT FOUND THEN
                SELECT found_rows || coalesce(jsonb_agg(jsonb_build_array('plans', t)), '[]')
                INTO found_rows FROM {plans} AS t;
            END IF;
        END IF;
        RETURN NEXT found_rows;
    END LOOP;
END"""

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
    ranges bigint[];{variables}
BEGIN {prepare}
    -- Raising inside this block takes back the write, and the locks with it.
    BEGIN
        SELECT {highest} INTO highest FROM {fence}
        WHERE id = 1 AND (change ->> 'revision')::bigint BETWEEN oldest_writer AND revision
            AND generation = (change ->> 'generation')::bigint
            AND lease_id IS NOT DISTINCT FROM change ->> 'lease_id'
            AND pruned = (change ->> 'pruned')::boolean;
        IF NOT FOUND THEN {stale} END IF;
        {queue}

        -- Each account's row is updated, not just locked, so that an older snapshot cannot write.
        FOR n IN 0 .. jsonb_array_length(parts) - 1 LOOP
            part := parts -> n;
            this := part ->> 'account';
            shift := '{{0,0,0,0}}';
            IF part ? 'new_account' THEN
                {add_account}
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
            {guards}
        END LOOP;

        -- Drawn under the locks, so that they rise with each account's commits.
        {draw}

        FOR n IN 0 .. jsonb_array_length(parts) - 1 LOOP
            part := parts -> n;
            this := part ->> 'account';
            {stores}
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

# Every commit wakes all who wait for a row, but only the first who waits for an advisory lock.
# A transaction that is the caller's, or has written, may have the row already, so it never queues.
_QUEUE = """IF own::boolean AND pg_current_xact_id_if_assigned() IS NULL THEN
            setting := pg_advisory_xact_lock(hashtextextended({name} || first_account, 0));
        END IF;"""
# Logical replication does not copy sequences, so after a cutover ours may be behind its table.
# A max() that was planned on an empty table would go on reading every event.
_HIGHEST = """greatest((SELECT commit_index FROM {events} ORDER BY commit_index DESC LIMIT 1),
            (SELECT pruned_through FROM {journal} WHERE id = 1), 0)"""
_DRAW = """FOR n IN 1 .. (change ->> 'events')::integer LOOP
            LOOP
                drawn := nextval({sequence});
                EXIT WHEN drawn > highest;
            END LOOP;
            indexes := indexes || drawn;
        END LOOP;"""
_START_WITH_ACCOUNT = """found_rows := jsonb_build_array(jsonb_build_array(
            'accounts', (SELECT to_jsonb(t) FROM {accounts} AS t WHERE t.account = this)));"""
_ADD_ACCOUNT = """INSERT INTO {accounts}
                SELECT * FROM jsonb_populate_record(NULL::{accounts}, part -> 'new_account')
                ON CONFLICT DO NOTHING;"""

SIGNATURES = {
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


def statements() -> list[str]:
    return statements_from(fragments(Style()))


def statements_from(fragments: dict[str, str]) -> list[str]:
    return [
        create(fragments[name], *(each.format_map(fragments) for each in (*SIGNATURES[name], body)))
        for name, body in (("state", _STATE), ("read", _READ), ("write", _WRITE))
    ]


def create(name: str, arguments: str, result: str, body: str) -> str:
    heading = f"CREATE FUNCTION {name}({arguments})\nRETURNS {result}"
    return f"{heading}\nAS $body$\n{body.strip()}\n$body$;\n"


def fragments(style: Style) -> dict[str, str]:
    """What fills the templates. Citus has its own of some."""
    names = {name: style.table(name) for name in (*_TABLES, *SIGNATURES)}
    names["sequence"] = f"'{style.table('events_commit_index_seq')}'"
    pieces = {
        "prepare": _PREPARE,
        "highest": _HIGHEST,
        "draw": _DRAW,
        "start_with_account": _START_WITH_ACCOUNT,
        "add_account": _ADD_ACCOUNT,
    }
    return {
        **names,
        **{name: piece.format_map(names) for name, piece in pieces.items()},
        **lists.fragments(style),
        "queue": _QUEUE.format(name=f"'{names['accounts']}'"),
        "plan_cache_mode": "force_generic_plan",
        "variables": style.variables,
        "stale": STALE,
    }
