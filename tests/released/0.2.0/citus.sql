BEGIN;
-- next
SELECT pg_advisory_xact_lock(1650747252, hashtext(current_schema()));
-- next

SELECT current_setting('transaction_isolation'), EXISTS (
    SELECT FROM pg_locks
    WHERE locktype = 'advisory' AND classid = 1650747252 AND pid = pg_backend_pid()
);
-- next
SELECT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus');
-- next
SELECT to_regclass('ix_budgetstore_fence_distributed') IS NOT NULL;
-- next
SELECT budgetstore_version.version_num 
FROM budgetstore_version;
-- next
SAVEPOINT sa_savepoint_1;
-- next
SET LOCAL citus.multi_shard_modify_mode = 'sequential';
-- next
DO $$
-- Calls queue behind a waiting lock, so wait briefly and let them through between tries.
DECLARE
    patience text := current_setting('lock_timeout');
    deadline timestamptz := clock_timestamp() + coalesce(nullif(patience, '0'), '1min')::interval;
BEGIN
    PERFORM set_config('lock_timeout', '100ms', true);
    LOOP
        BEGIN
            LOCK TABLE budgetstore_fence IN ACCESS EXCLUSIVE MODE;
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            IF clock_timestamp() >= deadline THEN RAISE; END IF;
            PERFORM pg_sleep(0.2);
        END;
    END LOOP;
    PERFORM set_config('lock_timeout', patience, true);
END
$$;
-- next
SET LOCAL lock_timeout = '1min';
-- next
SELECT nspname FROM pg_class JOIN pg_namespace AS n ON n.oid = relnamespace WHERE pg_class.oid = CAST(CAST('budgetstore_fence' AS text) AS regclass);
-- next
ALTER TABLE "public".budgetstore_counters DROP CONSTRAINT "fk_budgetstore_counters_budget_id";
-- next
ALTER TABLE "public".budgetstore_counters DROP CONSTRAINT "pk_budgetstore_counters", ADD CONSTRAINT "pk_budgetstore_counters" PRIMARY KEY ("budget_id", "resource", "ends_at", "starts_at", "per", "account");
-- next
ALTER TABLE "public".budgetstore_pruned_ids DROP CONSTRAINT "pk_budgetstore_pruned_ids", ADD CONSTRAINT "pk_budgetstore_pruned_ids" PRIMARY KEY ("digest", "account");
-- next
ALTER TABLE "public".budgetstore_mentions DROP CONSTRAINT "pk_budgetstore_mentions", ADD CONSTRAINT "pk_budgetstore_mentions" PRIMARY KEY ("commit_index", "ordinal", "account");
-- next
ALTER TABLE "public".budgetstore_holds DROP CONSTRAINT "pk_budgetstore_holds", ADD CONSTRAINT "pk_budgetstore_holds" PRIMARY KEY ("commit_index", "account");
-- next
ALTER TABLE "public".budgetstore_holds DROP CONSTRAINT "uq_budgetstore_holds_hold_id";
-- next
CREATE INDEX ix_budgetstore_holds_hold_id ON "public".budgetstore_holds (hold_id) WHERE hold_id IS NOT NULL;
-- next
CREATE UNIQUE INDEX uq_budgetstore_holds_hold_id ON "public".budgetstore_holds (decode(md5(hold_id), 'hex'), account) WHERE hold_id IS NOT NULL;
-- next
ALTER TABLE "public".budgetstore_events DROP CONSTRAINT "pk_budgetstore_events", ADD CONSTRAINT "pk_budgetstore_events" PRIMARY KEY ("commit_index", "account");
-- next
ALTER TABLE "public".budgetstore_checkpoints DROP CONSTRAINT "pk_budgetstore_checkpoints", ADD CONSTRAINT "pk_budgetstore_checkpoints" PRIMARY KEY ("scope", "resource", "ends_at", "starts_at", "account");
-- next
ALTER TABLE "public".budgetstore_budgets DROP CONSTRAINT "pk_budgetstore_budgets", ADD CONSTRAINT "pk_budgetstore_budgets" PRIMARY KEY ("budget_id", "account");
-- next
ALTER TABLE "public".budgetstore_budgets DROP CONSTRAINT "uq_budgetstore_budgets_parent_id", ADD CONSTRAINT "uq_budgetstore_budgets_parent_id" UNIQUE ("parent_id", "name", "account");
-- next
DROP INDEX "public".ix_budgetstore_events_id;
-- next
CREATE INDEX ix_budgetstore_events_event_id ON "public".budgetstore_events (event_id) WHERE event_id IS NOT NULL;
-- next
CREATE UNIQUE INDEX uq_budgetstore_events_event_id ON "public".budgetstore_events (decode(md5(event_id), 'hex'), account) WHERE event_id IS NOT NULL;
-- next
ALTER TABLE "public".budgetstore_accounts ADD last_index bigint, ADD shared boolean;
-- next
ALTER TABLE "public".budgetstore_fence ADD index_floor bigint;
-- next
CREATE INDEX ix_budgetstore_fence_distributed ON "public".budgetstore_fence (index_floor);
-- next
UPDATE "public".budgetstore_fence SET generation = generation + 1, index_floor = greatest(
            (SELECT max(commit_index) FROM "public".budgetstore_events),
            (SELECT pruned_through FROM "public".budgetstore_journal));
-- next
ALTER SEQUENCE "public".budgetstore_events_commit_index_seq RESTART;
-- next
DROP TABLE IF EXISTS "public".budgetstore_early_pruned_ids;
-- next
CREATE TABLE "public".budgetstore_early_pruned_ids (digest text COLLATE "C" PRIMARY KEY);
-- next
INSERT INTO "public".budgetstore_early_pruned_ids
            SELECT digest FROM "public".budgetstore_pruned_ids WHERE account = '';
-- next
DO $$
DECLARE
    held record;
BEGIN
    FOR held IN
        SELECT privilege_type AS privilege, relnamespace AS namespace,
               CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
        FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
        WHERE oid = '"public".budgetstore_pruned_ids'::regclass AND privilege_type IN ('SELECT', 'INSERT', 'UPDATE', 'DELETE')
    LOOP
        EXECUTE format('GRANT %s ON %s TO %s', held.privilege, '"public".budgetstore_early_pruned_ids'::regclass, held.role);
    END LOOP;
END
$$;
-- next
DO $$
DECLARE
    held record;
BEGIN
    FOR held IN
        SELECT privilege_type AS privilege, relnamespace AS namespace,
               CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
        FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
        WHERE oid = '"public".budgetstore_events'::regclass AND privilege_type IN ('INSERT')
    LOOP
        EXECUTE format('GRANT UPDATE ON %s TO %s', '"public".budgetstore_events_commit_index_seq'::regclass, held.role);
    END LOOP;
END
$$;
-- next
CREATE OR REPLACE FUNCTION "public".budgetstore_draw_indexes(above bigint, wanted integer)
RETURNS bigint[] LANGUAGE plpgsql
AS $$
-- An index is a tick of 10 microseconds since 2025, and then ten bits for the node that drew it.
-- Citus starts each node's copy of a sequence at its number times 2^48. The rest is its last tick.
DECLARE
    node bigint;
    tick bigint;
    stored bigint;
BEGIN
    -- Raising inside this block frees the lock at once, and a sequence ignores that.
    BEGIN
        PERFORM pg_advisory_xact_lock('"public".budgetstore_events_commit_index_seq'::regclass::oid::integer, 0);
        stored := nextval('"public".budgetstore_events_commit_index_seq');
        node := stored >> 48;
        IF node > 1023 THEN
            RAISE 'commit indexes allow for Citus node groups up to 1023, not %', node;
        END IF;
        tick := greatest(stored - (node << 48), (above >> 10) + 1,
            ((extract(epoch FROM clock_timestamp()) - 1735689600) * 100000)::bigint);
        stored := setval('"public".budgetstore_events_commit_index_seq', (node << 48) + tick + wanted - 1);
        RAISE SQLSTATE 'BS002';
    EXCEPTION WHEN SQLSTATE 'BS002' THEN
        NULL;
    END;
    RETURN ARRAY(SELECT (t << 10) + node FROM generate_series(tick, tick + wanted - 1) AS t);
END
$$;
-- next
CREATE OR REPLACE FUNCTION "public".budgetstore_mark_shared()
RETURNS void LANGUAGE plpgsql
AS $$
BEGIN
    UPDATE "public".budgetstore_accounts SET shared = account IN (
        SELECT DISTINCT
            'tree:' || replace(replace(split_part(path, '/', 1), '%', '%25'), ':', '%3A')
        FROM (
            SELECT jsonb_array_elements_text(coalesce(also_under, '[]') || to_jsonb(budget)) AS path
            FROM "public".budgetstore_holds
            WHERE also_under IS NOT NULL OR (capability_id IS NOT NULL AND budget IS NOT NULL)
        ) AS paths);
END
$$;
-- next
CREATE OR REPLACE FUNCTION "public".budgetstore_state(wanted jsonb)
RETURNS SETOF jsonb LANGUAGE plpgsql STABLE
AS $$
-- Being STABLE, it reads every row as of one instant.
DECLARE
    part jsonb;
    this text;
    found_rows jsonb;
    r record;
    rows_seen jsonb;
    seen bigint;
BEGIN
    FOR n IN 0 .. jsonb_array_length(wanted) - 1 LOOP
        part := wanted -> n;
        this := part ->> 'account';
        SELECT to_jsonb(t) INTO rows_seen FROM "public".budgetstore_accounts AS t
        WHERE t.account = this;
        found_rows := jsonb_build_array(jsonb_build_array('accounts', rows_seen));
        
            IF part ? 'holds' THEN
                FOR r IN SELECT * FROM jsonb_array_elements_text(part -> 'holds') AS r(id) LOOP
                    SELECT jsonb_agg(jsonb_build_array('holds', to_jsonb(t))) INTO rows_seen
                    FROM "public".budgetstore_holds AS t WHERE t.account = this AND t.hold_id = r.id;
                    found_rows := found_rows || coalesce(rows_seen, '[]');
                END LOOP;
            END IF;
            IF part ? 'events' THEN
                FOR r IN SELECT * FROM jsonb_array_elements_text(part -> 'events') AS r(id) LOOP
                    SELECT jsonb_agg(jsonb_build_array('events', to_jsonb(t))) INTO rows_seen
                    FROM "public".budgetstore_events AS t WHERE t.account = this AND t.event_id = r.id;
                    found_rows := found_rows || coalesce(rows_seen, '[]');
                END LOOP;
            END IF;
            IF part ? 'usual_events' THEN
                FOR r IN SELECT * FROM jsonb_to_recordset(part -> 'usual_events') AS r(hold_id text, kind text) LOOP
                    SELECT jsonb_agg(jsonb_build_array('events', to_jsonb(t))) INTO rows_seen
                    FROM "public".budgetstore_events AS t WHERE t.account = this AND t.kind IN (r.kind, 'consume') AND t.hold_index = (SELECT h.commit_index FROM "public".budgetstore_holds AS h WHERE h.account = this AND h.hold_id = r.hold_id);
                    found_rows := found_rows || coalesce(rows_seen, '[]');
                END LOOP;
            END IF;
            IF part ? 'pruned_ids' THEN
                FOR r IN SELECT * FROM jsonb_array_elements_text(part -> 'pruned_ids') AS r(id) LOOP
                    SELECT jsonb_agg(jsonb_build_array('pruned_ids', to_jsonb(t))) INTO rows_seen
                    FROM "public".budgetstore_pruned_ids AS t WHERE t.account = this AND t.digest = r.id;
                    found_rows := found_rows || coalesce(rows_seen, '[]');
                    SELECT jsonb_agg(jsonb_build_array('pruned_ids', to_jsonb(t))) INTO rows_seen
                    FROM "public".budgetstore_early_pruned_ids AS t WHERE t.digest = r.id;
                    found_rows := found_rows || coalesce(rows_seen, '[]');
                END LOOP;
            END IF;
            IF part ? 'budgets' THEN
                FOR r IN SELECT * FROM jsonb_array_elements_text(part -> 'budgets') AS r(id) LOOP
                    SELECT jsonb_agg(jsonb_build_array('budgets', to_jsonb(t))) INTO rows_seen
                    FROM "public".budgetstore_budgets AS t WHERE t.account = this AND t.budget_id = r.id;
                    found_rows := found_rows || coalesce(rows_seen, '[]');
                END LOOP;
            END IF;
            IF part ? 'counters' THEN
                FOR r IN SELECT * FROM jsonb_to_recordset(part -> 'counters') AS r(budget_id text, resource text, since bigint, gap_from bigint, gap_to bigint) LOOP
                    SELECT jsonb_agg(jsonb_build_array('counters', to_jsonb(t))) INTO rows_seen
                    FROM "public".budgetstore_counters AS t WHERE t.account = this AND t.budget_id = r.budget_id AND t.ends_at > r.since AND t.resource = r.resource AND (r.gap_to IS NULL OR t.ends_at > r.gap_to OR 2 * t.starts_at - t.ends_at <= r.gap_from);
                    found_rows := found_rows || coalesce(rows_seen, '[]');
                END LOOP;
            END IF;
            IF part ? 'inventories' THEN
                FOR r IN SELECT * FROM jsonb_to_recordset(part -> 'inventories') AS r(budget_id text, since bigint) LOOP
                    SELECT jsonb_agg(jsonb_build_array('counters', to_jsonb(t))) INTO rows_seen
                    FROM "public".budgetstore_counters AS t WHERE t.account = this AND t.budget_id = r.budget_id AND t.ends_at > r.since;
                    found_rows := found_rows || coalesce(rows_seen, '[]');
                END LOOP;
            END IF;
        IF part ? 'plans_of' THEN  -- the generation whose plans the caller has
            PERFORM FROM "public".budgetstore_fence WHERE id = 1 AND generation = (part ->> 'plans_of')::bigint;
            IF NOT FOUND THEN
                SELECT found_rows || coalesce(jsonb_agg(jsonb_build_array('plans', t)), '[]')
                INTO found_rows FROM "public".budgetstore_plans AS t;
            END IF;
        END IF;
        RETURN NEXT found_rows;
    END LOOP;
END
$$;
-- next
CREATE OR REPLACE FUNCTION "public".budgetstore_read_rows(first_account text, wanted text, wait text, own text, lock_token text)
RETURNS text LANGUAGE plpgsql
    SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off
    SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_custom_plan
    SET lock_timeout = '1s'
AS $$
DECLARE
    parts jsonb := wanted::jsonb;
    fence jsonb;
    setting text;
BEGIN
    IF lock_token IS NULL THEN
        setting := set_config('lock_timeout', wait, true);
    ELSE 
    setting := set_config('lock_timeout', wait, true);
    IF own::boolean THEN
        setting := set_config('idle_in_transaction_session_timeout', '5s', true);
        IF current_setting('synchronous_commit') = 'off' THEN
            setting := set_config('synchronous_commit', 'on', true);
        END IF;
    END IF;
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        -- A plain read could miss a claim made since the snapshot. A locking read fails instead.
        PERFORM FROM "public".budgetstore_fence WHERE id = 1 FOR SHARE;
    END IF;
    END IF;
    -- The fence comes first, as it does for `claim` and for migrations, so none can deadlock.
    SELECT to_jsonb(f) INTO fence FROM "public".budgetstore_fence AS f WHERE id = 1;
    IF lock_token IS NOT NULL THEN
        FOR n IN 0 .. jsonb_array_length(parts) - 1 LOOP
            INSERT INTO "public".budgetstore_accounts AS a (account, version, capability_id, grant_index)
            VALUES (parts -> n ->> 'account', lock_token::bigint,
                parts -> n ->> 'capability_id', (parts -> n ->> 'grant_index')::bigint)
            ON CONFLICT (account) DO UPDATE SET version = a.version;
        END LOOP;
    END IF;
    RETURN (SELECT jsonb_build_array(fence, jsonb_agg(s)) FROM "public".budgetstore_state(parts) AS s);
END
$$;
-- next
CREATE OR REPLACE FUNCTION "public".budgetstore_write_rows(first_account text, change_text text, wanted text, wait text, own text)
RETURNS text LANGUAGE plpgsql
    SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off
    SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_custom_plan
    SET lock_timeout = '1s'
AS $$
DECLARE
    change jsonb := change_text::jsonb;
    parts jsonb := change -> 'parts';
    new_version bigint := change ->> 'token';
    part jsonb;
    this text;
    setting text;
    highest bigint;
    drawn bigint;
    indexes bigint[] := '{}';
    -- For each account: how far its stored usage is from what the caller assumed.
    shifts bigint[] := '{}';
    shift bigint[];
    assumed bigint[];
    added bigint[];
    ranges bigint[];
    r record;
    rows_seen jsonb;
    seen bigint;
BEGIN 
    setting := set_config('lock_timeout', wait, true);
    IF own::boolean THEN
        setting := set_config('idle_in_transaction_session_timeout', '5s', true);
        IF current_setting('synchronous_commit') = 'off' THEN
            setting := set_config('synchronous_commit', 'on', true);
        END IF;
    END IF;
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        -- A plain read could miss a claim made since the snapshot. A locking read fails instead.
        PERFORM FROM "public".budgetstore_fence WHERE id = 1 FOR SHARE;
    END IF;
    -- Raising inside this block takes back the write, and the locks with it.
    BEGIN
        SELECT greatest(index_floor, adoptable_through) INTO highest FROM "public".budgetstore_fence
        WHERE id = 1 AND (change ->> 'revision')::bigint BETWEEN oldest_writer AND revision
            AND generation = (change ->> 'generation')::bigint
            AND lease_id IS NOT DISTINCT FROM change ->> 'lease_id'
            AND pruned = (change ->> 'pruned')::boolean;
        IF NOT FOUND THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
        

        -- Each account's row is updated, not just locked, so that an older snapshot cannot write.
        FOR n IN 0 .. jsonb_array_length(parts) - 1 LOOP
            part := parts -> n;
            this := part ->> 'account';
            shift := '{0,0,0,0}';
            IF part ? 'new_account' THEN
                r := jsonb_populate_record(NULL::"public".budgetstore_accounts, part -> 'new_account');
                INSERT INTO "public".budgetstore_accounts (account, version, capability_id, grant_index, invocation_count, exposed, realized, owed, shared) VALUES (this, r.version, r.capability_id, r.grant_index, r.invocation_count, r.exposed, r.realized, r.owed, false)
                ON CONFLICT DO NOTHING;
            ELSIF part ? 'added' THEN
                assumed := translate(part ->> 'assumed', '[]', '{}');
                added := translate(part ->> 'added', '[]', '{}');
                ranges := translate(part ->> 'ranges', '[]', '{}');
                UPDATE "public".budgetstore_accounts SET version = (part ->> 'next_version')::bigint,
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
                UPDATE "public".budgetstore_accounts SET version = version
                WHERE account = this AND version = (part ->> 'version')::bigint;
            END IF;
            IF NOT FOUND THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
            shifts := shifts || shift;
            
            IF part ? 'budget_versions' THEN
                FOR r IN SELECT * FROM jsonb_to_recordset(part -> 'budget_versions') AS r(id text, version bigint) LOOP
                    SELECT t.version INTO seen FROM "public".budgetstore_budgets AS t WHERE t.account = this AND t.budget_id = r.id;
                    IF seen IS DISTINCT FROM r.version THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
                END LOOP;
            END IF;
            IF part ? 'gauges' THEN
                FOR r IN SELECT * FROM jsonb_to_recordset(part -> 'gauges') AS r(budget_id text, resource text, per text, ends_from bigint, ends_to bigint,
                    starts_from bigint, starts_to bigint, figures integer,
                    low bigint, high bigint) LOOP
                    SELECT (coalesce(sum(t.consumed * (r.figures & 1)
                        + t.reserved * (r.figures >> 1 & 1) + t.unaccounted * (r.figures >> 2 & 1)
                        + t.owed * (r.figures >> 3 & 1)), 0) BETWEEN r.low AND r.high)::integer INTO seen FROM "public".budgetstore_counters AS t WHERE t.account = this AND t.budget_id = r.budget_id AND t.resource = r.resource
                        AND t.ends_at BETWEEN r.ends_from AND r.ends_to
                        AND t.starts_at BETWEEN r.starts_from AND r.starts_to AND t.per = r.per;
                    IF seen = 0 THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
                END LOOP;
            END IF;
            IF part ? 'hold_versions' THEN
                FOR r IN SELECT * FROM jsonb_to_recordset(part -> 'hold_versions') AS r(id text, version bigint) LOOP
                    SELECT t.version INTO seen FROM "public".budgetstore_holds AS t WHERE t.account = this AND t.hold_id = r.id;
                    IF seen IS DISTINCT FROM r.version THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
                END LOOP;
            END IF;
            IF part ? 'unused_ids' THEN
                FOR r IN SELECT * FROM jsonb_array_elements_text(part -> 'unused_ids') AS r(id) LOOP
                    SELECT 1 INTO seen FROM "public".budgetstore_events AS t WHERE t.account = this AND t.event_id = r.id;
                    IF seen = 1 THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
                END LOOP;
            END IF;
            IF part ? 'unused_digests' THEN
                FOR r IN SELECT * FROM jsonb_array_elements_text(part -> 'unused_digests') AS r(id) LOOP
                    SELECT 1 INTO seen FROM "public".budgetstore_pruned_ids AS t WHERE t.account = this AND t.digest = r.id;
                    IF seen = 1 THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
                    SELECT 1 INTO seen FROM "public".budgetstore_early_pruned_ids AS t WHERE t.digest = r.id;
                    IF seen = 1 THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
                END LOOP;
            END IF;
            IF part ? 'changed_holds' THEN
                DECLARE r record; BEGIN
                    FOR i IN 0 .. jsonb_array_length(part -> 'changed_holds') - 1 LOOP
                        r := jsonb_populate_record(NULL::"public".budgetstore_holds, part -> 'changed_holds' -> i);
                        UPDATE "public".budgetstore_holds AS t SET disposition = r.disposition, slot = r.slot, attempts = r.attempts, reserved_until = r.reserved_until, closed_at = r.closed_at, version = new_version, lanes = r.lanes, captured = r.captured, reaped = r.reaped, ttl_implied = r.ttl_implied, held = r.held, realized = r.realized, unaccounted = r.unaccounted, owed = r.owed, tags = r.tags WHERE t.account = this AND t.hold_id = r.hold_id AND t.version = r.version;
                        IF NOT FOUND THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
                    END LOOP;
                END;
            END IF;
        END LOOP;

        -- Drawn under the locks, so that they rise with each account's commits.
        IF (change ->> 'events')::integer > 0 THEN
            FOR n IN 0 .. jsonb_array_length(parts) - 1 LOOP
                this := parts -> n ->> 'account';
                SELECT last_index INTO seen FROM "public".budgetstore_accounts WHERE account = this;
                highest := greatest(highest, seen);
            END LOOP;
            indexes := "public".budgetstore_draw_indexes(highest, (change ->> 'events')::integer);
            drawn := indexes[cardinality(indexes)];
            FOR n IN 0 .. jsonb_array_length(parts) - 1 LOOP
                this := parts -> n ->> 'account';
                UPDATE "public".budgetstore_accounts SET last_index = drawn,
                    shared = shared OR jsonb_array_length(parts) > 1
                WHERE account = this;
            END LOOP;
        END IF;

        FOR n IN 0 .. jsonb_array_length(parts) - 1 LOOP
            part := parts -> n;
            this := part ->> 'account';
            
            IF part ? 'new_holds' THEN
                FOR r IN SELECT * FROM jsonb_to_recordset(part -> 'new_holds') AS r("account" text, "hold_id" text, "request_id" text, "capability_id" text, "disposition" text, "slot" text, "root" text, "budget" text, "commit_index" bigint, "grant_index" bigint, "admitted_at" bigint, "attempts" bigint, "reserved_until" bigint, "closed_at" bigint, "version" bigint, "lanes" bigint, "captured" boolean, "reaped" boolean, "ttl_implied" boolean, "held" jsonb, "realized" jsonb, "unaccounted" jsonb, "owed" jsonb, "also_under" jsonb, "tags" jsonb, "caps" jsonb, "authority" jsonb) LOOP
                    INSERT INTO "public".budgetstore_holds AS t (account, hold_id, request_id, capability_id, disposition, slot, root, budget, commit_index, grant_index, admitted_at, attempts, reserved_until, closed_at, version, lanes, captured, reaped, ttl_implied, held, realized, unaccounted, owed, also_under, tags, caps, authority) VALUES (this, r.hold_id, r.request_id, r.capability_id, r.disposition, r.slot, r.root, r.budget, indexes[-r.commit_index], r.grant_index, r.admitted_at, r.attempts, r.reserved_until, r.closed_at, new_version, r.lanes, r.captured, r.reaped, r.ttl_implied, r.held, r.realized, r.unaccounted, r.owed, r.also_under, r.tags, r.caps, r.authority);
                END LOOP;
            END IF;
            IF part ? 'budgets' THEN
                FOR r IN SELECT * FROM jsonb_to_recordset(part -> 'budgets') AS r("account" text, "budget_id" text, "parent_id" text, "name" text, "path" text, "made_with" text, "limits" text, "plan" text, "deadline" bigint, "version" bigint, "cancelled" boolean, "wallets" jsonb, "terms" jsonb, "suspension" jsonb) LOOP
                    INSERT INTO "public".budgetstore_budgets AS t (account, budget_id, parent_id, name, path, made_with, limits, plan, deadline, version, cancelled, wallets, terms, suspension) VALUES (this, r.budget_id, r.parent_id, r.name, r.path, r.made_with, r.limits, r.plan, r.deadline, new_version, r.cancelled, r.wallets, r.terms, r.suspension) ON CONFLICT ON CONSTRAINT pk_budgetstore_budgets DO UPDATE SET limits = excluded.limits, plan = excluded.plan, version = excluded.version, cancelled = excluded.cancelled, wallets = excluded.wallets, terms = excluded.terms, suspension = excluded.suspension;
                END LOOP;
            END IF;
            IF part ? 'counters' THEN
                FOR r IN SELECT * FROM jsonb_to_recordset(part -> 'counters') AS r("account" text, "budget_id" text, "resource" text, "per" text, "alerted" text, "ends_at" bigint, "starts_at" bigint, "consumed" bigint, "reserved" bigint, "unaccounted" bigint, "owed" bigint, "window_limit" bigint, "top_up" bigint, "last_admitted_at" bigint) LOOP
                    INSERT INTO "public".budgetstore_counters AS t (account, budget_id, resource, per, alerted, ends_at, starts_at, consumed, reserved, unaccounted, owed, window_limit, top_up, last_admitted_at) VALUES (this, r.budget_id, r.resource, r.per, r.alerted, r.ends_at, r.starts_at, r.consumed, r.reserved, r.unaccounted, r.owed, r.window_limit, r.top_up, r.last_admitted_at) ON CONFLICT ON CONSTRAINT pk_budgetstore_counters DO UPDATE SET consumed = t.consumed + excluded.consumed, reserved = t.reserved + excluded.reserved, unaccounted = t.unaccounted + excluded.unaccounted, owed = t.owed + excluded.owed, window_limit = excluded.window_limit, top_up = excluded.top_up, alerted = excluded.alerted, last_admitted_at = greatest(t.last_admitted_at, excluded.last_admitted_at) WHERE (t.consumed + excluded.consumed) + (t.reserved + excluded.reserved) + (t.owed + excluded.owed) IS NOT NULL;
                END LOOP;
            END IF;
            IF part ? 'mentions' THEN
                FOR r IN SELECT * FROM jsonb_to_recordset(part -> 'mentions') AS r("account" text, "path" text, "prefix" text, "commit_index" bigint, "ordinal" bigint) LOOP
                    INSERT INTO "public".budgetstore_mentions AS t (account, path, prefix, commit_index, ordinal) VALUES (this, r.path, r.prefix, indexes[-r.commit_index], r.ordinal);
                END LOOP;
            END IF;
            IF part ? 'events' THEN
                FOR r IN SELECT * FROM jsonb_to_recordset(part -> 'events') AS r("account" text, "event_id" text, "kind" text, "hold_id" text, "capability_id" text, "root" text, "budget" text, "commit_index" bigint, "token" bigint, "recorded_at" bigint, "grant_index" bigint, "position" bigint, "lanes" bigint, "hold_index" bigint, "invocation_count_after" bigint, "exposed_after" bigint, "realized_after" bigint, "owed_after" bigint, "allowed" boolean, "exposure" jsonb, "realized" jsonb, "unaccounted" jsonb, "owed" jsonb, "details" jsonb, "tags" jsonb, "caps" jsonb, "authority" jsonb, "ends_with" integer) LOOP
                    INSERT INTO "public".budgetstore_events AS t (account, event_id, kind, hold_id, capability_id, root, budget, commit_index, token, recorded_at, grant_index, position, lanes, hold_index, invocation_count_after, exposed_after, realized_after, owed_after, allowed, exposure, realized, unaccounted, owed, details, tags, caps, authority) VALUES (this, coalesce(r.event_id || indexes[r.ends_with], r.event_id), r.kind, r.hold_id, r.capability_id, r.root, r.budget, indexes[-r.commit_index], new_version, r.recorded_at, r.grant_index, r.position, r.lanes, coalesce(indexes[greatest(-r.hold_index, 0)], r.hold_index), r.invocation_count_after + shifts[4 * n + 1], r.exposed_after + shifts[4 * n + 2], r.realized_after + shifts[4 * n + 3], r.owed_after + shifts[4 * n + 4], r.allowed, r.exposure, r.realized, r.unaccounted, r.owed, r.details, r.tags, r.caps, r.authority);
                END LOOP;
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
        'failure', setting, 'state', "public".budgetstore_read_rows(first_account, wanted, wait, own, NULL)::json);
END
$$;
-- next
CREATE OR REPLACE FUNCTION "public".budgetstore_read(first_account text, wanted text, wait text, own text, lock_token text)
RETURNS text LANGUAGE plpgsql SET citus.propagate_set_commands = 'local'
AS $$
DECLARE
    their_wait text := current_setting('lock_timeout');
    answer text;
    -- From the coordinator, only a SET LOCAL in a transaction or a block reaches the workers.
    everywhere text := 'DO $set$ BEGIN SET LOCAL %I = %L; END $set$';
BEGIN
    IF jsonb_array_length(wanted::jsonb) = 1 THEN
        RETURN "public".budgetstore_read_rows(first_account, wanted, wait, own, lock_token);
    END IF;
    EXECUTE format(everywhere, 'lock_timeout', wait);
    IF own::boolean THEN
        EXECUTE format(everywhere, 'synchronous_commit',
            coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'));
    END IF;
    answer := "public".budgetstore_read_rows(first_account, wanted, wait, own, lock_token);
    EXECUTE format(everywhere, 'lock_timeout', their_wait);
    RETURN answer;
END
$$;
-- next
CREATE OR REPLACE FUNCTION "public".budgetstore_write(first_account text, change_text text, wanted text, wait text, own text)
RETURNS text LANGUAGE plpgsql SET citus.propagate_set_commands = 'local'
AS $$
DECLARE
    their_wait text := current_setting('lock_timeout');
    answer text;
    -- From the coordinator, only a SET LOCAL in a transaction or a block reaches the workers.
    everywhere text := 'DO $set$ BEGIN SET LOCAL %I = %L; END $set$';
BEGIN
    IF jsonb_array_length(wanted::jsonb) = 1 THEN
        RETURN "public".budgetstore_write_rows(first_account, change_text, wanted, wait, own);
    END IF;
    EXECUTE format(everywhere, 'lock_timeout', wait);
    IF own::boolean THEN
        EXECUTE format(everywhere, 'synchronous_commit',
            coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'));
    END IF;
    answer := "public".budgetstore_write_rows(first_account, change_text, wanted, wait, own);
    EXECUTE format(everywhere, 'lock_timeout', their_wait);
    RETURN answer;
END
$$;
-- next
DO $$
DECLARE
    held record;
BEGIN
    FOR held IN
        SELECT privilege_type AS privilege, relnamespace AS namespace,
               CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
        FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
        WHERE oid = '"public".budgetstore_fence'::regclass AND privilege_type IN ('SELECT')
    LOOP
        EXECUTE coalesce((
            SELECT 'GRANT EXECUTE ON FUNCTION ' || string_agg(oid::regprocedure::text, ', ')
            FROM pg_proc
            WHERE pronamespace = held.namespace AND starts_with(proname, 'budgetstore_')
              AND NOT prosecdef AND NOT has_function_privilege('public', oid, 'EXECUTE')
        ) || ' TO ' || held.role, '');
    END LOOP;
END
$$;
-- next
SELECT "public".budgetstore_mark_shared();
-- next
SELECT create_reference_table('"public".budgetstore_fence');
-- next
SELECT create_reference_table('"public".budgetstore_journal');
-- next
SELECT create_reference_table('"public".budgetstore_plans');
-- next
SELECT create_reference_table('"public".budgetstore_early_pruned_ids');
-- next
SELECT create_distributed_table('"public".budgetstore_accounts', 'account', colocate_with => 'none');
-- next
SELECT create_distributed_table('"public".budgetstore_budgets', 'account', colocate_with => '"public".budgetstore_accounts');
-- next
SELECT create_distributed_table('"public".budgetstore_checkpoints', 'account', colocate_with => '"public".budgetstore_accounts');
-- next
SELECT create_distributed_table('"public".budgetstore_events', 'account', colocate_with => '"public".budgetstore_accounts');
-- next
SELECT create_distributed_table('"public".budgetstore_holds', 'account', colocate_with => '"public".budgetstore_accounts');
-- next
SELECT create_distributed_table('"public".budgetstore_mentions', 'account', colocate_with => '"public".budgetstore_accounts');
-- next
SELECT create_distributed_table('"public".budgetstore_pruned_ids', 'account', colocate_with => '"public".budgetstore_accounts');
-- next
SELECT create_distributed_table('"public".budgetstore_counters', 'account', colocate_with => '"public".budgetstore_accounts');
-- next
SELECT truncate_local_data_after_distributing_table('"public".budgetstore_accounts');
-- next
SELECT truncate_local_data_after_distributing_table('"public".budgetstore_budgets');
-- next
SELECT truncate_local_data_after_distributing_table('"public".budgetstore_checkpoints');
-- next
SELECT truncate_local_data_after_distributing_table('"public".budgetstore_events');
-- next
SELECT truncate_local_data_after_distributing_table('"public".budgetstore_holds');
-- next
SELECT truncate_local_data_after_distributing_table('"public".budgetstore_mentions');
-- next
SELECT truncate_local_data_after_distributing_table('"public".budgetstore_pruned_ids');
-- next
SELECT truncate_local_data_after_distributing_table('"public".budgetstore_counters');
-- next
SELECT truncate_local_data_after_distributing_table('"public".budgetstore_fence');
-- next
SELECT truncate_local_data_after_distributing_table('"public".budgetstore_journal');
-- next
SELECT truncate_local_data_after_distributing_table('"public".budgetstore_plans');
-- next
SELECT truncate_local_data_after_distributing_table('"public".budgetstore_early_pruned_ids');
-- next
ALTER TABLE "public".budgetstore_counters ADD CONSTRAINT "fk_budgetstore_counters_budget_id" FOREIGN KEY ("budget_id", "account") REFERENCES "public".budgetstore_budgets ("budget_id", "account");
-- next
SELECT create_distributed_function('"public".budgetstore_read(text, text, text, text, text)', 'first_account', colocate_with => '"public".budgetstore_accounts', force_delegation => true);
-- next
SELECT create_distributed_function('"public".budgetstore_write(text, text, text, text, text)', 'first_account', colocate_with => '"public".budgetstore_accounts', force_delegation => true);
-- next
RELEASE SAVEPOINT sa_savepoint_1;
-- next
COMMIT;
-- next
SELECT budgetstore_write  ('grant:on-the-cluster:0', '{"revision":5,"generation":17762235767,"lease_id":null,"pruned":true,"token":3491300507662933848,"events":2,"parts":[{"account":"grant:on-the-cluster:0","new_account":{"invocation_count":1,"exposed":30,"realized":0,"owed":0,"capability_id":"on-the-cluster","grant_index":0,"account":"grant:on-the-cluster:0","version":3491300507662933848},"hold_versions":[{"id":"budget-hold:open:on-the-cluster:0","version":null}],"unused_digests":["6f1cb3d9c274c92375d11b0be22d7c77","0bccae4ea5125feaae6e14f9aed0a9c6"],"unused_ids":["budget-hold:open:on-the-cluster:0:authorize"],"new_holds":[{"capability_id":"on-the-cluster","grant_index":0,"caps":[null,null,100],"lanes":31,"hold_id":"budget-hold:open:on-the-cluster:0","commit_index":-1,"request_id":"open","admitted_at":1743467400000000,"attempts":1,"disposition":"open","captured":true,"reaped":false,"slot":"consumed","held":{"cost":30},"reserved_until":1743553800000000,"ttl_implied":true,"version":0}],"events":[{"capability_id":"on-the-cluster","grant_index":0,"caps":[null,null,100],"lanes":11,"invocation_count_after":1,"exposed_after":30,"realized_after":0,"owed_after":0,"commit_index":-1,"kind":"authorize","allowed":true,"recorded_at":1743467400000000,"hold_id":"budget-hold:open:on-the-cluster:0","exposure":{"cost":30},"details":{"until":1743553800000000,"implied":true},"token":0,"hold_index":-1},{"capability_id":"on-the-cluster","grant_index":0,"lanes":1131,"invocation_count_after":1,"exposed_after":30,"realized_after":0,"owed_after":0,"commit_index":-2,"kind":"capture","allowed":true,"recorded_at":1743467400000000,"hold_id":"budget-hold:open:on-the-cluster:0","exposure":{"cost":30},"token":0,"hold_index":-1}]}]}', '[{"account":"grant:on-the-cluster:0","holds":["budget-hold:open:on-the-cluster:0"],"events":["budget-hold:open:on-the-cluster:0:authorize"],"usual_events":[{"hold_id":"budget-hold:open:on-the-cluster:0","kind":"authorize"}],"pruned_ids":["6f1cb3d9c274c92375d11b0be22d7c77","0bccae4ea5125feaae6e14f9aed0a9c6"],"plans_of":17762235767}]', '100', 'true') AS anon_1;
-- next
SELECT budgetstore_write  ('tree:org', '{"revision":5,"generation":17762235767,"lease_id":null,"pruned":true,"token":2478419704673606729,"events":2,"parts":[{"account":"tree:org","version":8476333590473681099,"budget_versions":[{"id":"f785a58d5c93c6a5d6d4ab7769543adc","version":5957205917683035295},{"id":"c7219e1b448c78645f4cc7eff78b5ba4","version":2225662297288246720}],"gauges":[{"budget_id":"f785a58d5c93c6a5d6d4ab7769543adc","resource":"cost","per":"month","ends_from":1745506800000000,"ends_to":1745506800000000,"starts_from":1742828400000000,"starts_to":1742828400000000,"figures":11,"low":0,"high":4993},{"budget_id":"c7219e1b448c78645f4cc7eff78b5ba4","resource":"cost","per":"month","ends_from":1745506800000000,"ends_to":1745506800000000,"starts_from":1742828400000000,"starts_to":1742828400000000,"figures":11,"low":0,"high":193}],"hold_versions":[{"id":"tree-hold:on-the-cluster:org:c7219e1b448c78645f4cc7eff78b5ba4","version":null}],"unused_digests":["880a7aa45ac773c2eb52d5e1d7cbd244","bc8babd41a4ade83b6d511885b7237dd"],"unused_ids":["tree-hold:on-the-cluster:org:c7219e1b448c78645f4cc7eff78b5ba4:authorize"],"new_holds":[{"root":"org","budget":"org/ann","lanes":31,"hold_id":"tree-hold:on-the-cluster:org:c7219e1b448c78645f4cc7eff78b5ba4","commit_index":-1,"request_id":"on-the-cluster","admitted_at":1743467400000000,"attempts":1,"disposition":"open","captured":true,"reaped":false,"held":{"cost":7},"reserved_until":1743553800000000,"ttl_implied":true,"version":0}],"counters":[{"budget_id":"f785a58d5c93c6a5d6d4ab7769543adc","resource":"cost","ends_at":1745506800000000,"starts_at":1742828400000000,"per":"month","window_limit":5000,"top_up":0,"alerted":"","consumed":0,"reserved":7,"unaccounted":0,"owed":0},{"budget_id":"f785a58d5c93c6a5d6d4ab7769543adc","resource":"cost","ends_at":253402300799999999,"starts_at":-62135596800000000,"per":"lifetime","top_up":0,"alerted":"","consumed":0,"reserved":7,"unaccounted":0,"owed":0,"last_admitted_at":1743467400000000},{"budget_id":"c7219e1b448c78645f4cc7eff78b5ba4","resource":"cost","ends_at":1745074800000000,"starts_at":1742396400000000,"per":"month","top_up":50,"alerted":"","consumed":0,"reserved":7,"unaccounted":0,"owed":0},{"budget_id":"c7219e1b448c78645f4cc7eff78b5ba4","resource":"cost","ends_at":1745506800000000,"starts_at":1742828400000000,"per":"month","window_limit":150,"top_up":50,"alerted":"","consumed":0,"reserved":7,"unaccounted":0,"owed":0},{"budget_id":"c7219e1b448c78645f4cc7eff78b5ba4","resource":"cost","ends_at":253402300799999999,"starts_at":-62135596800000000,"per":"lifetime","top_up":0,"alerted":"","consumed":0,"reserved":7,"unaccounted":0,"owed":0,"last_admitted_at":1743467400000000}],"events":[{"root":"org","budget":"org/ann","lanes":11,"commit_index":-1,"kind":"authorize","allowed":true,"recorded_at":1743467400000000,"hold_id":"tree-hold:on-the-cluster:org:c7219e1b448c78645f4cc7eff78b5ba4","exposure":{"cost":7},"details":{"until":1743553800000000,"implied":true},"token":0,"hold_index":-1},{"root":"org","budget":"org/ann","lanes":1131,"commit_index":-2,"kind":"capture","allowed":true,"recorded_at":1743467400000000,"hold_id":"tree-hold:on-the-cluster:org:c7219e1b448c78645f4cc7eff78b5ba4","exposure":{"cost":7},"token":0,"hold_index":-1}]}]}', '[{"account":"tree:org","holds":["tree-hold:on-the-cluster:org:c7219e1b448c78645f4cc7eff78b5ba4"],"events":["tree-hold:on-the-cluster:org:c7219e1b448c78645f4cc7eff78b5ba4:authorize"],"usual_events":[{"hold_id":"tree-hold:on-the-cluster:org:c7219e1b448c78645f4cc7eff78b5ba4","kind":"authorize"}],"budgets":["f785a58d5c93c6a5d6d4ab7769543adc","c7219e1b448c78645f4cc7eff78b5ba4"],"counters":[{"budget_id":"f785a58d5c93c6a5d6d4ab7769543adc","resource":"cost","since":1743467400000000},{"budget_id":"c7219e1b448c78645f4cc7eff78b5ba4","resource":"cost","since":1743467400000000}],"pruned_ids":["880a7aa45ac773c2eb52d5e1d7cbd244","bc8babd41a4ade83b6d511885b7237dd"],"plans_of":17762235767}]', '100', 'true') AS anon_1;
-- next
SELECT budgetstore_write  ((SELECT CAST('tree:member' AS TEXT) AS anon_2),  E'{"revision":5,"generation":17762235767,"lease_id":null,"pruned":true,"token":7355707467680678797,"events":4,"parts":[{"account":"tree:member","version":1407856003372686380,"budget_versions":[{"id":"3015ef8e5909f45eb64efd159a5cadd0","version":4155744693382681472}],"gauges":[{"budget_id":"3015ef8e5909f45eb64efd159a5cadd0","resource":"cost","per":"lifetime","ends_from":253402300799999999,"ends_to":253402300799999999,"starts_from":-62135596800000000,"starts_to":-62135596800000000,"figures":2,"low":0,"high":0},{"budget_id":"3015ef8e5909f45eb64efd159a5cadd0","resource":"cost","per":"lifetime","ends_from":253402300799999999,"ends_to":253402300799999999,"starts_from":-62135596800000000,"starts_to":-62135596800000000,"figures":9,"low":850,"high":850},{"budget_id":"3015ef8e5909f45eb64efd159a5cadd0","resource":"cost","per":"lifetime","ends_from":253402300799999999,"ends_to":253402300799999999,"starts_from":-62135596800000000,"starts_to":-62135596800000000,"figures":11,"low":0,"high":1991}],"hold_versions":[{"id":"tree-hold:on-the-cluster:member:3015ef8e5909f45eb64efd159a5cadd0","version":null}],"unused_digests":["e809071bc0ebf5c4924be1942fd4eaee","b8b0eebf32a7e8e0be0c17e6dde76e52"],"unused_ids":["tree-hold:on-the-cluster:member:3015ef8e5909f45eb64efd159a5cadd0:authorize"],"new_holds":[{"root":"member","budget":"member","lanes":31,"also_under":["upgraded"],"hold_id":"tree-hold:on-the-cluster:member:3015ef8e5909f45eb64efd159a5cadd0","commit_index":-1,"request_id":"on-the-cluster","admitted_at":1743467400000000,"attempts":1,"disposition":"open","captured":true,"reaped":false,"held":{"cost":9},"reserved_until":1743553800000000,"ttl_implied":true,"version":0}],"budgets":[{"budget_id":"3015ef8e5909f45eb64efd159a5cadd0","name":"member","path":"member","limits":"{}","wallets":{"cost":{"serial":3,"as_of":1743467400000000,"mark":850,"allowances":{"allowance:month":{"amount":1000,"tz":null,"anchor":null,"rollover":500,"priority":100,"alert_below":[200]}},"lots":[{"id":"allowance:month@1743465600000000","priority":100,"starts_at":1743465600000000,"amount":1150,"remaining":1150,"expires_at":1746057600000000,"age":2,"allowance":"allowance:month","carried":150}]}},"terms":{"plan":"pro","revision":1,"limits":{"cost":{"allowance:month":{"tz":null,"amount":1000,"anchor":null,"priority":100,"rollover":500,"alert_below":[200]}},"calls":{"month":{"tz":null,"amount":50,"anchor":null,"alert_at":[80]}}}},"plan":"pro","made_with":"{\\"deadline\\": null, \\"limits\\": {}, \\"plan\\": \\"pro\\", \\"timeout\\": null}","cancelled":false,"version":4155744693382681472}],"counters":[{"budget_id":"3015ef8e5909f45eb64efd159a5cadd0","resource":"cost","ends_at":253402300799999999,"starts_at":-62135596800000000,"per":"lifetime","top_up":0,"alerted":"","consumed":0,"reserved":9,"unaccounted":0,"owed":0,"last_admitted_at":1743467400000000}],"events":[{"root":"member","budget":"member","lanes":11,"commit_index":-1,"kind":"authorize","allowed":true,"recorded_at":1743467400000000,"hold_id":"tree-hold:on-the-cluster:member:3015ef8e5909f45eb64efd159a5cadd0","exposure":{"cost":9},"details":{"also":["upgraded"],"until":1743553800000000,"implied":true},"token":0,"hold_index":-1},{"root":"member","budget":"member","event_id":"budget:3015ef8e5909f45eb64efd159a5cadd0:balance:2:cost","lanes":0,"commit_index":-2,"kind":"balance","allowed":true,"recorded_at":1743467400000000,"details":{"resource":"cost","wallet":{"serial":3,"as_of":1743467400000000,"mark":850,"allowances":{"allowance:month":{"amount":1000,"tz":null,"anchor":null,"rollover":500,"priority":100,"alert_below":[200]}},"lots":[{"id":"allowance:month@1743465600000000","priority":100,"starts_at":1743465600000000,"amount":1150,"remaining":1150,"expires_at":1746057600000000,"age":2,"allowance":"allowance:month","carried":150}]},"closed":[{"id":"allowance:month@1741780800000000","priority":100,"starts_at":1741780800000000,"amount":850,"remaining":0,"expires_at":1743465600000000,"used":850,"allowance":"allowance:month"}]},"token":0},{"root":"member","budget":"member","lanes":1131,"commit_index":-4,"kind":"capture","allowed":true,"recorded_at":1743467400000000,"hold_id":"tree-hold:on-the-cluster:member:3015ef8e5909f45eb64efd159a5cadd0","exposure":{"cost":9},"token":0,"hold_index":-1}],"mentions":[{"commit_index":-1,"ordinal":1,"path":"upgraded","prefix":"upgraded"},{"commit_index":-4,"ordinal":1,"path":"upgraded","prefix":"upgraded"}]},{"account":"tree:upgraded","version":9185969993010155895,"budget_versions":[{"id":"f4ba128c229b7c6b271a7f78e0548007","version":8050318711944943717}],"gauges":[{"budget_id":"f4ba128c229b7c6b271a7f78e0548007","resource":"cost","per":"lifetime","ends_from":253402300799999999,"ends_to":253402300799999999,"starts_from":-62135596800000000,"starts_to":-62135596800000000,"figures":2,"low":0,"high":0},{"budget_id":"f4ba128c229b7c6b271a7f78e0548007","resource":"cost","per":"lifetime","ends_from":253402300799999999,"ends_to":253402300799999999,"starts_from":-62135596800000000,"starts_to":-62135596800000000,"figures":9,"low":0,"high":0},{"budget_id":"f4ba128c229b7c6b271a7f78e0548007","resource":"cost","per":"lifetime","ends_from":253402300799999999,"ends_to":253402300799999999,"starts_from":-62135596800000000,"starts_to":-62135596800000000,"figures":11,"low":0,"high":1491}],"budgets":[{"budget_id":"f4ba128c229b7c6b271a7f78e0548007","name":"upgraded","path":"upgraded","limits":"{}","wallets":{"cost":{"serial":3,"as_of":1743467400000000,"allowances":{"allowance:month":{"amount":1000,"tz":null,"anchor":null,"rollover":500,"priority":100,"alert_below":[200]}},"lots":[{"id":"allowance:month@1743465600000000","priority":100,"starts_at":1743465600000000,"amount":1500,"remaining":1500,"expires_at":1746057600000000,"age":2,"allowance":"allowance:month","carried":500}]}},"terms":{"plan":"pro","revision":1,"limits":{"cost":{"allowance:month":{"tz":null,"amount":1000,"anchor":null,"priority":100,"rollover":500,"alert_below":[200]}},"calls":{"month":{"tz":null,"amount":50,"anchor":null,"alert_at":[80]}}}},"plan":"pro","made_with":"{\\"deadline\\": null, \\"limits\\": {}, \\"plan\\": \\"free\\", \\"timeout\\": null}","cancelled":false,"version":8050318711944943717}],"counters":[{"budget_id":"f4ba128c229b7c6b271a7f78e0548007","resource":"cost","ends_at":253402300799999999,"starts_at":-62135596800000000,"per":"lifetime","top_up":0,"alerted":"","consumed":0,"reserved":9,"unaccounted":0,"owed":0,"last_admitted_at":1743467400000000}],"events":[{"root":"upgraded","budget":"upgraded","event_id":"budget:f4ba128c229b7c6b271a7f78e0548007:balance:2:cost","lanes":0,"commit_index":-3,"kind":"balance","allowed":true,"recorded_at":1743467400000000,"details":{"resource":"cost","wallet":{"serial":3,"as_of":1743467400000000,"allowances":{"allowance:month":{"amount":1000,"tz":null,"anchor":null,"rollover":500,"priority":100,"alert_below":[200]}},"lots":[{"id":"allowance:month@1743465600000000","priority":100,"starts_at":1743465600000000,"amount":1500,"remaining":1500,"expires_at":1746057600000000,"age":2,"allowance":"allowance:month","carried":500}]},"closed":[{"id":"allowance:month@1741780800000000","priority":100,"starts_at":1741780800000000,"amount":500,"remaining":0,"expires_at":1743465600000000,"lapsed":500,"allowance":"allowance:month"}]},"token":0}]}]}', '[{"account":"tree:member","holds":["tree-hold:on-the-cluster:member:3015ef8e5909f45eb64efd159a5cadd0"],"events":["tree-hold:on-the-cluster:member:3015ef8e5909f45eb64efd159a5cadd0:authorize"],"usual_events":[{"hold_id":"tree-hold:on-the-cluster:member:3015ef8e5909f45eb64efd159a5cadd0","kind":"authorize"}],"budgets":["3015ef8e5909f45eb64efd159a5cadd0"],"counters":[{"budget_id":"3015ef8e5909f45eb64efd159a5cadd0","resource":"cost","since":1743467400000000}],"pruned_ids":["e809071bc0ebf5c4924be1942fd4eaee","b8b0eebf32a7e8e0be0c17e6dde76e52"],"plans_of":17762235767},{"account":"tree:upgraded","budgets":["f4ba128c229b7c6b271a7f78e0548007"],"counters":[{"budget_id":"f4ba128c229b7c6b271a7f78e0548007","resource":"cost","since":1743467400000000}]}]', '100', 'true') AS anon_1
