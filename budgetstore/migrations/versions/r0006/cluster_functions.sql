CREATE FUNCTION @schema@.budgetstore_draw_indexes(above bigint, wanted integer)
RETURNS bigint[] LANGUAGE plpgsql
AS $body$
-- An index is a tick of 10 microseconds since 2025, and then ten bits for the node that drew it.
-- Citus starts each node's copy of a sequence at its number times 2^48. The rest is its last tick.
DECLARE
    node bigint;
    tick bigint;
    stored bigint;
BEGIN
    -- Raising inside this block frees the lock at once, and a sequence ignores that.
    BEGIN
        PERFORM pg_advisory_xact_lock('@schema@.budgetstore_events_commit_index_seq'::regclass::oid::integer, 0);
        stored := nextval('@schema@.budgetstore_events_commit_index_seq');
        node := stored >> 48;
        IF node > 1023 THEN
            RAISE 'commit indexes allow for Citus node groups up to 1023, not %', node;
        END IF;
        tick := greatest(stored - (node << 48), (above >> 10) + 1,
            ((extract(epoch FROM clock_timestamp()) - 1735689600) * 100000)::bigint);
        stored := setval('@schema@.budgetstore_events_commit_index_seq', (node << 48) + tick + wanted - 1);
        RAISE SQLSTATE 'BS002';
    EXCEPTION WHEN SQLSTATE 'BS002' THEN
        NULL;
    END;
    RETURN ARRAY(SELECT (t << 10) + node FROM generate_series(tick, tick + wanted - 1) AS t);
END
$body$;

CREATE FUNCTION @schema@.budgetstore_mark_shared()
RETURNS void LANGUAGE plpgsql
AS $body$
BEGIN
    UPDATE @schema@.budgetstore_accounts SET shared = account IN (
        SELECT DISTINCT
            'tree:' || replace(replace(split_part(path, '/', 1), '%', '%25'), ':', '%3A')
        FROM (
            SELECT jsonb_array_elements_text(coalesce(also_under, '[]') || to_jsonb(budget)) AS path
            FROM @schema@.budgetstore_holds
            WHERE also_under IS NOT NULL OR (capability_id IS NOT NULL AND budget IS NOT NULL)
        ) AS paths);
END
$body$;

CREATE FUNCTION @schema@.budgetstore_state(wanted jsonb)
RETURNS SETOF jsonb LANGUAGE plpgsql STABLE
AS $body$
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
        SELECT to_jsonb(t) INTO rows_seen FROM @schema@.budgetstore_accounts AS t
        WHERE t.account = this;
        found_rows := jsonb_build_array(jsonb_build_array('accounts', rows_seen));
        
            IF part ? 'holds' THEN
                FOR r IN SELECT * FROM jsonb_array_elements_text(part -> 'holds') AS r(id) LOOP
                    SELECT jsonb_agg(jsonb_build_array('holds', to_jsonb(t))) INTO rows_seen
                    FROM @schema@.budgetstore_holds AS t WHERE t.account = this AND t.hold_id = r.id;
                    found_rows := found_rows || coalesce(rows_seen, '[]');
                END LOOP;
            END IF;
            IF part ? 'events' THEN
                FOR r IN SELECT * FROM jsonb_array_elements_text(part -> 'events') AS r(id) LOOP
                    SELECT jsonb_agg(jsonb_build_array('events', to_jsonb(t))) INTO rows_seen
                    FROM @schema@.budgetstore_events AS t WHERE t.account = this AND t.event_id = r.id;
                    found_rows := found_rows || coalesce(rows_seen, '[]');
                END LOOP;
            END IF;
            IF part ? 'usual_events' THEN
                FOR r IN SELECT * FROM jsonb_to_recordset(part -> 'usual_events') AS r(hold_id text, kind text) LOOP
                    SELECT jsonb_agg(jsonb_build_array('events', to_jsonb(t))) INTO rows_seen
                    FROM @schema@.budgetstore_events AS t WHERE t.account = this AND t.kind IN (r.kind, 'consume') AND t.hold_index = (SELECT h.commit_index FROM @schema@.budgetstore_holds AS h WHERE h.account = this AND h.hold_id = r.hold_id);
                    found_rows := found_rows || coalesce(rows_seen, '[]');
                END LOOP;
            END IF;
            IF part ? 'pruned_ids' THEN
                FOR r IN SELECT * FROM jsonb_array_elements_text(part -> 'pruned_ids') AS r(id) LOOP
                    SELECT jsonb_agg(jsonb_build_array('pruned_ids', to_jsonb(t))) INTO rows_seen
                    FROM @schema@.budgetstore_pruned_ids AS t WHERE t.account = this AND t.digest = r.id;
                    found_rows := found_rows || coalesce(rows_seen, '[]');
                    SELECT jsonb_agg(jsonb_build_array('pruned_ids', to_jsonb(t))) INTO rows_seen
                    FROM @schema@.budgetstore_early_pruned_ids AS t WHERE t.digest = r.id;
                    found_rows := found_rows || coalesce(rows_seen, '[]');
                END LOOP;
            END IF;
            IF part ? 'budgets' THEN
                FOR r IN SELECT * FROM jsonb_array_elements_text(part -> 'budgets') AS r(id) LOOP
                    SELECT jsonb_agg(jsonb_build_array('budgets', to_jsonb(t))) INTO rows_seen
                    FROM @schema@.budgetstore_budgets AS t WHERE t.account = this AND t.budget_id = r.id;
                    found_rows := found_rows || coalesce(rows_seen, '[]');
                END LOOP;
            END IF;
            IF part ? 'counters' THEN
                FOR r IN SELECT * FROM jsonb_to_recordset(part -> 'counters') AS r(budget_id text, resource text, since bigint, gap_from bigint, gap_to bigint) LOOP
                    SELECT jsonb_agg(jsonb_build_array('counters', to_jsonb(t))) INTO rows_seen
                    FROM @schema@.budgetstore_counters AS t WHERE t.account = this AND t.budget_id = r.budget_id AND t.ends_at > r.since AND t.resource = r.resource AND (r.gap_to IS NULL OR t.ends_at > r.gap_to OR 2 * t.starts_at - t.ends_at <= r.gap_from);
                    found_rows := found_rows || coalesce(rows_seen, '[]');
                END LOOP;
            END IF;
            IF part ? 'inventories' THEN
                FOR r IN SELECT * FROM jsonb_to_recordset(part -> 'inventories') AS r(budget_id text, since bigint) LOOP
                    SELECT jsonb_agg(jsonb_build_array('counters', to_jsonb(t))) INTO rows_seen
                    FROM @schema@.budgetstore_counters AS t WHERE t.account = this AND t.budget_id = r.budget_id AND t.ends_at > r.since;
                    found_rows := found_rows || coalesce(rows_seen, '[]');
                END LOOP;
            END IF;
        IF part ? 'plans_of' THEN  -- the generation whose plans the caller has
            PERFORM FROM @schema@.budgetstore_fence WHERE id = 1 AND generation = (part ->> 'plans_of')::bigint;
            IF NOT FOUND THEN
                SELECT found_rows || coalesce(jsonb_agg(jsonb_build_array('plans', t)), '[]')
                INTO found_rows FROM @schema@.budgetstore_plans AS t;
            END IF;
        END IF;
        RETURN NEXT found_rows;
    END LOOP;
END
$body$;

CREATE FUNCTION @schema@.budgetstore_read_rows(first_account text, wanted text, wait text, own text, lock_token text)
RETURNS text LANGUAGE plpgsql
    SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off
    SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_custom_plan
    SET lock_timeout = '1s'
AS $body$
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
        PERFORM FROM @schema@.budgetstore_fence WHERE id = 1 FOR SHARE;
    END IF;
    END IF;
    -- The fence comes first, as it does for `claim` and for migrations, so none can deadlock.
    SELECT to_jsonb(f) INTO fence FROM @schema@.budgetstore_fence AS f WHERE id = 1;
    IF lock_token IS NOT NULL THEN
        FOR n IN 0 .. jsonb_array_length(parts) - 1 LOOP
            INSERT INTO @schema@.budgetstore_accounts AS a (account, version, capability_id, grant_index)
            VALUES (parts -> n ->> 'account', lock_token::bigint,
                parts -> n ->> 'capability_id', (parts -> n ->> 'grant_index')::bigint)
            ON CONFLICT (account) DO UPDATE SET version = a.version;
        END LOOP;
    END IF;
    RETURN (SELECT jsonb_build_array(fence, jsonb_agg(s)) FROM @schema@.budgetstore_state(parts) AS s);
END
$body$;

CREATE FUNCTION @schema@.budgetstore_write_rows(first_account text, change_text text, wanted text, wait text, own text)
RETURNS text LANGUAGE plpgsql
    SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off
    SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_custom_plan
    SET lock_timeout = '1s'
AS $body$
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
        PERFORM FROM @schema@.budgetstore_fence WHERE id = 1 FOR SHARE;
    END IF;
    -- Raising inside this block takes back the write, and the locks with it.
    BEGIN
        SELECT greatest(index_floor, adoptable_through) INTO highest FROM @schema@.budgetstore_fence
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
                r := jsonb_populate_record(NULL::@schema@.budgetstore_accounts, part -> 'new_account');
                INSERT INTO @schema@.budgetstore_accounts (account, version, capability_id, grant_index, invocation_count, exposed, realized, owed, shared) VALUES (this, r.version, r.capability_id, r.grant_index, r.invocation_count, r.exposed, r.realized, r.owed, false)
                ON CONFLICT DO NOTHING;
            ELSIF part ? 'added' THEN
                assumed := translate(part ->> 'assumed', '[]', '{}');
                added := translate(part ->> 'added', '[]', '{}');
                ranges := translate(part ->> 'ranges', '[]', '{}');
                UPDATE @schema@.budgetstore_accounts SET version = (part ->> 'next_version')::bigint,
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
                UPDATE @schema@.budgetstore_accounts SET version = version
                WHERE account = this AND version = (part ->> 'version')::bigint;
            END IF;
            IF NOT FOUND THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
            shifts := shifts || shift;
            
            IF part ? 'budget_versions' THEN
                FOR r IN SELECT * FROM jsonb_to_recordset(part -> 'budget_versions') AS r(id text, version bigint) LOOP
                    SELECT t.version INTO seen FROM @schema@.budgetstore_budgets AS t WHERE t.account = this AND t.budget_id = r.id;
                    IF seen IS DISTINCT FROM r.version THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
                END LOOP;
            END IF;
            IF part ? 'gauges' THEN
                FOR r IN SELECT * FROM jsonb_to_recordset(part -> 'gauges') AS r(budget_id text, resource text, per text, ends_from bigint, ends_to bigint,
                    starts_from bigint, starts_to bigint, figures integer,
                    low bigint, high bigint) LOOP
                    SELECT (coalesce(sum(t.consumed * (r.figures & 1)
                        + t.reserved * (r.figures >> 1 & 1) + t.unaccounted * (r.figures >> 2 & 1)
                        + t.owed * (r.figures >> 3 & 1)), 0) BETWEEN r.low AND r.high)::integer INTO seen FROM @schema@.budgetstore_counters AS t WHERE t.account = this AND t.budget_id = r.budget_id AND t.resource = r.resource
                        AND t.ends_at BETWEEN r.ends_from AND r.ends_to
                        AND t.starts_at BETWEEN r.starts_from AND r.starts_to AND t.per = r.per;
                    IF seen = 0 THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
                END LOOP;
            END IF;
            IF part ? 'hold_versions' THEN
                FOR r IN SELECT * FROM jsonb_to_recordset(part -> 'hold_versions') AS r(id text, version bigint) LOOP
                    SELECT t.version INTO seen FROM @schema@.budgetstore_holds AS t WHERE t.account = this AND t.hold_id = r.id;
                    IF seen IS DISTINCT FROM r.version THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
                END LOOP;
            END IF;
            IF part ? 'unused_ids' THEN
                FOR r IN SELECT * FROM jsonb_array_elements_text(part -> 'unused_ids') AS r(id) LOOP
                    SELECT 1 INTO seen FROM @schema@.budgetstore_events AS t WHERE t.account = this AND t.event_id = r.id;
                    IF seen = 1 THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
                END LOOP;
            END IF;
            IF part ? 'unused_digests' THEN
                FOR r IN SELECT * FROM jsonb_array_elements_text(part -> 'unused_digests') AS r(id) LOOP
                    SELECT 1 INTO seen FROM @schema@.budgetstore_pruned_ids AS t WHERE t.account = this AND t.digest = r.id;
                    IF seen = 1 THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
                    SELECT 1 INTO seen FROM @schema@.budgetstore_early_pruned_ids AS t WHERE t.digest = r.id;
                    IF seen = 1 THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
                END LOOP;
            END IF;
            IF part ? 'changed_holds' THEN
                DECLARE r record; BEGIN
                    FOR i IN 0 .. jsonb_array_length(part -> 'changed_holds') - 1 LOOP
                        r := jsonb_populate_record(NULL::@schema@.budgetstore_holds, part -> 'changed_holds' -> i);
                        UPDATE @schema@.budgetstore_holds AS t SET disposition = r.disposition, slot = r.slot, attempts = r.attempts, reserved_until = r.reserved_until, closed_at = r.closed_at, version = new_version, lanes = r.lanes, captured = r.captured, reaped = r.reaped, ttl_implied = r.ttl_implied, held = r.held, realized = r.realized, unaccounted = r.unaccounted, owed = r.owed, tags = r.tags WHERE t.account = this AND t.hold_id = r.hold_id AND t.version = r.version;
                        IF NOT FOUND THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
                    END LOOP;
                END;
            END IF;
        END LOOP;

        -- Drawn under the locks, so that they rise with each account's commits.
        IF (change ->> 'events')::integer > 0 THEN
            FOR n IN 0 .. jsonb_array_length(parts) - 1 LOOP
                this := parts -> n ->> 'account';
                SELECT last_index INTO seen FROM @schema@.budgetstore_accounts WHERE account = this;
                highest := greatest(highest, seen);
            END LOOP;
            indexes := @schema@.budgetstore_draw_indexes(highest, (change ->> 'events')::integer);
            drawn := indexes[cardinality(indexes)];
            FOR n IN 0 .. jsonb_array_length(parts) - 1 LOOP
                this := parts -> n ->> 'account';
                UPDATE @schema@.budgetstore_accounts SET last_index = drawn,
                    shared = shared OR jsonb_array_length(parts) > 1
                WHERE account = this;
            END LOOP;
        END IF;

        FOR n IN 0 .. jsonb_array_length(parts) - 1 LOOP
            part := parts -> n;
            this := part ->> 'account';
            
            IF part ? 'new_holds' THEN
                FOR r IN SELECT * FROM jsonb_to_recordset(part -> 'new_holds') AS r("account" text, "hold_id" text, "request_id" text, "capability_id" text, "disposition" text, "slot" text, "root" text, "budget" text, "commit_index" bigint, "grant_index" bigint, "admitted_at" bigint, "attempts" bigint, "reserved_until" bigint, "closed_at" bigint, "version" bigint, "lanes" bigint, "captured" boolean, "reaped" boolean, "ttl_implied" boolean, "held" jsonb, "realized" jsonb, "unaccounted" jsonb, "owed" jsonb, "also_under" jsonb, "tags" jsonb, "caps" jsonb, "authority" jsonb) LOOP
                    INSERT INTO @schema@.budgetstore_holds AS t (account, hold_id, request_id, capability_id, disposition, slot, root, budget, commit_index, grant_index, admitted_at, attempts, reserved_until, closed_at, version, lanes, captured, reaped, ttl_implied, held, realized, unaccounted, owed, also_under, tags, caps, authority) VALUES (this, r.hold_id, r.request_id, r.capability_id, r.disposition, r.slot, r.root, r.budget, indexes[-r.commit_index], r.grant_index, r.admitted_at, r.attempts, r.reserved_until, r.closed_at, new_version, r.lanes, r.captured, r.reaped, r.ttl_implied, r.held, r.realized, r.unaccounted, r.owed, r.also_under, r.tags, r.caps, r.authority);
                END LOOP;
            END IF;
            IF part ? 'budgets' THEN
                FOR r IN SELECT * FROM jsonb_to_recordset(part -> 'budgets') AS r("account" text, "budget_id" text, "parent_id" text, "name" text, "path" text, "made_with" text, "limits" text, "plan" text, "deadline" bigint, "version" bigint, "cancelled" boolean, "wallets" jsonb, "terms" jsonb, "suspension" jsonb) LOOP
                    INSERT INTO @schema@.budgetstore_budgets AS t (account, budget_id, parent_id, name, path, made_with, limits, plan, deadline, version, cancelled, wallets, terms, suspension) VALUES (this, r.budget_id, r.parent_id, r.name, r.path, r.made_with, r.limits, r.plan, r.deadline, new_version, r.cancelled, r.wallets, r.terms, r.suspension) ON CONFLICT ON CONSTRAINT pk_budgetstore_budgets DO UPDATE SET limits = excluded.limits, plan = excluded.plan, version = excluded.version, cancelled = excluded.cancelled, wallets = excluded.wallets, terms = excluded.terms, suspension = excluded.suspension;
                END LOOP;
            END IF;
            IF part ? 'counters' THEN
                FOR r IN SELECT * FROM jsonb_to_recordset(part -> 'counters') AS r("account" text, "budget_id" text, "resource" text, "per" text, "alerted" text, "ends_at" bigint, "starts_at" bigint, "consumed" bigint, "reserved" bigint, "unaccounted" bigint, "owed" bigint, "window_limit" bigint, "top_up" bigint, "last_admitted_at" bigint) LOOP
                    INSERT INTO @schema@.budgetstore_counters AS t (account, budget_id, resource, per, alerted, ends_at, starts_at, consumed, reserved, unaccounted, owed, window_limit, top_up, last_admitted_at) VALUES (this, r.budget_id, r.resource, r.per, r.alerted, r.ends_at, r.starts_at, r.consumed, r.reserved, r.unaccounted, r.owed, r.window_limit, r.top_up, r.last_admitted_at) ON CONFLICT ON CONSTRAINT pk_budgetstore_counters DO UPDATE SET consumed = t.consumed + excluded.consumed, reserved = t.reserved + excluded.reserved, unaccounted = t.unaccounted + excluded.unaccounted, owed = t.owed + excluded.owed, window_limit = excluded.window_limit, top_up = excluded.top_up, alerted = excluded.alerted, last_admitted_at = greatest(t.last_admitted_at, excluded.last_admitted_at) WHERE (t.consumed + excluded.consumed) + (t.reserved + excluded.reserved) + (t.owed + excluded.owed) IS NOT NULL;
                END LOOP;
            END IF;
            IF part ? 'mentions' THEN
                FOR r IN SELECT * FROM jsonb_to_recordset(part -> 'mentions') AS r("account" text, "path" text, "prefix" text, "commit_index" bigint, "ordinal" bigint) LOOP
                    INSERT INTO @schema@.budgetstore_mentions AS t (account, path, prefix, commit_index, ordinal) VALUES (this, r.path, r.prefix, indexes[-r.commit_index], r.ordinal);
                END LOOP;
            END IF;
            IF part ? 'events' THEN
                FOR r IN SELECT * FROM jsonb_to_recordset(part -> 'events') AS r("account" text, "event_id" text, "kind" text, "hold_id" text, "capability_id" text, "root" text, "budget" text, "commit_index" bigint, "token" bigint, "recorded_at" bigint, "grant_index" bigint, "position" bigint, "lanes" bigint, "hold_index" bigint, "invocation_count_after" bigint, "exposed_after" bigint, "realized_after" bigint, "owed_after" bigint, "allowed" boolean, "exposure" jsonb, "realized" jsonb, "unaccounted" jsonb, "owed" jsonb, "details" jsonb, "tags" jsonb, "caps" jsonb, "authority" jsonb, "ends_with" integer) LOOP
                    INSERT INTO @schema@.budgetstore_events AS t (account, event_id, kind, hold_id, capability_id, root, budget, commit_index, token, recorded_at, grant_index, position, lanes, hold_index, invocation_count_after, exposed_after, realized_after, owed_after, allowed, exposure, realized, unaccounted, owed, details, tags, caps, authority) VALUES (this, coalesce(r.event_id || indexes[r.ends_with], r.event_id), r.kind, r.hold_id, r.capability_id, r.root, r.budget, indexes[-r.commit_index], new_version, r.recorded_at, r.grant_index, r.position, r.lanes, coalesce(indexes[greatest(-r.hold_index, 0)], r.hold_index), r.invocation_count_after + shifts[4 * n + 1], r.exposed_after + shifts[4 * n + 2], r.realized_after + shifts[4 * n + 3], r.owed_after + shifts[4 * n + 4], r.allowed, r.exposure, r.realized, r.unaccounted, r.owed, r.details, r.tags, r.caps, r.authority);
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
        'failure', setting, 'state', @schema@.budgetstore_read_rows(first_account, wanted, wait, own, NULL)::json);
END
$body$;

CREATE FUNCTION @schema@.budgetstore_read(first_account text, wanted text, wait text, own text, lock_token text)
RETURNS text LANGUAGE plpgsql SET citus.propagate_set_commands = 'local'
AS $body$
DECLARE
    their_wait text := current_setting('lock_timeout');
    answer text;
    -- From the coordinator, only a SET LOCAL in a transaction or a block reaches the workers.
    everywhere text := 'DO $set$ BEGIN SET LOCAL %I = %L; END $set$';
BEGIN
    IF jsonb_array_length(wanted::jsonb) = 1 THEN
        RETURN @schema@.budgetstore_read_rows(first_account, wanted, wait, own, lock_token);
    END IF;
    EXECUTE format(everywhere, 'lock_timeout', wait);
    IF own::boolean THEN
        EXECUTE format(everywhere, 'synchronous_commit',
            coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'));
    END IF;
    answer := @schema@.budgetstore_read_rows(first_account, wanted, wait, own, lock_token);
    EXECUTE format(everywhere, 'lock_timeout', their_wait);
    RETURN answer;
END
$body$;

CREATE FUNCTION @schema@.budgetstore_write(first_account text, change_text text, wanted text, wait text, own text)
RETURNS text LANGUAGE plpgsql SET citus.propagate_set_commands = 'local'
AS $body$
DECLARE
    their_wait text := current_setting('lock_timeout');
    answer text;
    -- From the coordinator, only a SET LOCAL in a transaction or a block reaches the workers.
    everywhere text := 'DO $set$ BEGIN SET LOCAL %I = %L; END $set$';
BEGIN
    IF jsonb_array_length(wanted::jsonb) = 1 THEN
        RETURN @schema@.budgetstore_write_rows(first_account, change_text, wanted, wait, own);
    END IF;
    EXECUTE format(everywhere, 'lock_timeout', wait);
    IF own::boolean THEN
        EXECUTE format(everywhere, 'synchronous_commit',
            coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'));
    END IF;
    answer := @schema@.budgetstore_write_rows(first_account, change_text, wanted, wait, own);
    EXECUTE format(everywhere, 'lock_timeout', their_wait);
    RETURN answer;
END
$body$;
