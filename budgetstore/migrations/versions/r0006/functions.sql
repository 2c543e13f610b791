CREATE FUNCTION @schema@.budgetstore_state(wanted jsonb)
RETURNS SETOF jsonb LANGUAGE plpgsql STABLE
AS $body$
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
            'accounts', (SELECT to_jsonb(t) FROM @schema@.budgetstore_accounts AS t WHERE t.account = this)));
        
            IF part ? 'holds' THEN
                found_rows := found_rows || (
                SELECT coalesce(jsonb_agg(jsonb_build_array('holds', t)), '[]')
                FROM jsonb_array_elements_text(part -> 'holds') AS r(id), LATERAL (
                    SELECT * FROM @schema@.budgetstore_holds AS t WHERE t.account = this AND t.hold_id = r.id OFFSET 0
                ) AS t);
            END IF;
            IF part ? 'events' THEN
                found_rows := found_rows || (
                SELECT coalesce(jsonb_agg(jsonb_build_array('events', t)), '[]')
                FROM jsonb_array_elements_text(part -> 'events') AS r(id), LATERAL (
                    SELECT * FROM @schema@.budgetstore_events AS t WHERE true AND t.event_id = r.id OFFSET 0
                ) AS t);
            END IF;
            IF part ? 'usual_events' THEN
                found_rows := found_rows || (
                SELECT coalesce(jsonb_agg(jsonb_build_array('events', t)), '[]')
                FROM jsonb_to_recordset(part -> 'usual_events') AS r(hold_id text, kind text), LATERAL (
                    SELECT * FROM @schema@.budgetstore_events AS t WHERE t.account = this AND t.kind IN (r.kind, 'consume') AND t.hold_index = (SELECT h.commit_index FROM @schema@.budgetstore_holds AS h WHERE h.account = this AND h.hold_id = r.hold_id) OFFSET 0
                ) AS t);
            END IF;
            IF part ? 'pruned_ids' THEN
                found_rows := found_rows || (
                SELECT coalesce(jsonb_agg(jsonb_build_array('pruned_ids', t)), '[]')
                FROM jsonb_array_elements_text(part -> 'pruned_ids') AS r(id), LATERAL (
                    SELECT * FROM @schema@.budgetstore_pruned_ids AS t WHERE true AND t.digest = r.id OFFSET 0
                ) AS t);
            END IF;
            IF part ? 'budgets' THEN
                found_rows := found_rows || (
                SELECT coalesce(jsonb_agg(jsonb_build_array('budgets', t)), '[]')
                FROM jsonb_array_elements_text(part -> 'budgets') AS r(id), LATERAL (
                    SELECT * FROM @schema@.budgetstore_budgets AS t WHERE t.account = this AND t.budget_id = r.id OFFSET 0
                ) AS t);
            END IF;
            IF part ? 'counters' THEN
                found_rows := found_rows || (
                SELECT coalesce(jsonb_agg(jsonb_build_array('counters', t)), '[]')
                FROM jsonb_to_recordset(part -> 'counters') AS r(budget_id text, resource text, since bigint, gap_from bigint, gap_to bigint), LATERAL (
                    SELECT * FROM @schema@.budgetstore_counters AS t WHERE t.account = this AND t.budget_id = r.budget_id AND t.ends_at > r.since AND t.resource = r.resource AND (r.gap_to IS NULL OR t.ends_at > r.gap_to OR 2 * t.starts_at - t.ends_at <= r.gap_from) OFFSET 0
                ) AS t);
            END IF;
            IF part ? 'inventories' THEN
                found_rows := found_rows || (
                SELECT coalesce(jsonb_agg(jsonb_build_array('counters', t)), '[]')
                FROM jsonb_to_recordset(part -> 'inventories') AS r(budget_id text, since bigint), LATERAL (
                    SELECT * FROM @schema@.budgetstore_counters AS t WHERE t.account = this AND t.budget_id = r.budget_id AND t.ends_at > r.since OFFSET 0
                ) AS t);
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

CREATE FUNCTION @schema@.budgetstore_read(first_account text, wanted text, wait text, own text, lock_token text)
RETURNS text LANGUAGE plpgsql
    SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off
    SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_generic_plan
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

CREATE FUNCTION @schema@.budgetstore_write(first_account text, change_text text, wanted text, wait text, own text)
RETURNS text LANGUAGE plpgsql
    SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off
    SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_generic_plan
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
        SELECT greatest((SELECT commit_index FROM @schema@.budgetstore_events ORDER BY commit_index DESC LIMIT 1),
            (SELECT pruned_through FROM @schema@.budgetstore_journal WHERE id = 1), 0) INTO highest FROM @schema@.budgetstore_fence
        WHERE id = 1 AND (change ->> 'revision')::bigint BETWEEN oldest_writer AND revision
            AND generation = (change ->> 'generation')::bigint
            AND lease_id IS NOT DISTINCT FROM change ->> 'lease_id'
            AND pruned = (change ->> 'pruned')::boolean;
        IF NOT FOUND THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
        IF own::boolean AND pg_current_xact_id_if_assigned() IS NULL THEN
            setting := pg_advisory_xact_lock(hashtextextended('@schema@.budgetstore_accounts' || first_account, 0));
        END IF;

        -- Each account's row is updated, not just locked, so that an older snapshot cannot write.
        FOR n IN 0 .. jsonb_array_length(parts) - 1 LOOP
            part := parts -> n;
            this := part ->> 'account';
            shift := '{0,0,0,0}';
            IF part ? 'new_account' THEN
                INSERT INTO @schema@.budgetstore_accounts
                SELECT * FROM jsonb_populate_record(NULL::@schema@.budgetstore_accounts, part -> 'new_account')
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
                PERFORM FROM jsonb_to_recordset(part -> 'budget_versions') AS r(id text, version bigint)
                WHERE (SELECT t.version
                    FROM @schema@.budgetstore_budgets AS t WHERE t.account = this AND t.budget_id = r.id) IS DISTINCT FROM r.version;
                IF FOUND THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
            END IF;
            IF part ? 'gauges' THEN
                PERFORM FROM jsonb_to_recordset(part -> 'gauges') AS r(budget_id text, resource text, per text, ends_from bigint, ends_to bigint,
                    starts_from bigint, starts_to bigint, figures integer,
                    low bigint, high bigint)
                WHERE (SELECT (coalesce(sum(t.consumed * (r.figures & 1)
                        + t.reserved * (r.figures >> 1 & 1) + t.unaccounted * (r.figures >> 2 & 1)
                        + t.owed * (r.figures >> 3 & 1)), 0) BETWEEN r.low AND r.high)::integer
                    FROM @schema@.budgetstore_counters AS t WHERE t.account = this AND t.budget_id = r.budget_id AND t.resource = r.resource
                        AND t.ends_at BETWEEN r.ends_from AND r.ends_to
                        AND t.starts_at BETWEEN r.starts_from AND r.starts_to AND t.per = r.per) = 0;
                IF FOUND THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
            END IF;
            IF part ? 'hold_versions' THEN
                PERFORM FROM jsonb_to_recordset(part -> 'hold_versions') AS r(id text, version bigint)
                WHERE (SELECT t.version
                    FROM @schema@.budgetstore_holds AS t WHERE t.account = this AND t.hold_id = r.id) IS DISTINCT FROM r.version;
                IF FOUND THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
            END IF;
            IF part ? 'unused_ids' THEN
                PERFORM FROM jsonb_array_elements_text(part -> 'unused_ids') AS r(id)
                WHERE (SELECT 1
                    FROM @schema@.budgetstore_events AS t WHERE true AND t.event_id = r.id) = 1;
                IF FOUND THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
            END IF;
            IF part ? 'unused_digests' THEN
                PERFORM FROM jsonb_array_elements_text(part -> 'unused_digests') AS r(id)
                WHERE (SELECT 1
                    FROM @schema@.budgetstore_pruned_ids AS t WHERE true AND t.digest = r.id) = 1;
                IF FOUND THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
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
        FOR n IN 1 .. (change ->> 'events')::integer LOOP
            LOOP
                drawn := nextval('@schema@.budgetstore_events_commit_index_seq');
                EXIT WHEN drawn > highest;
            END LOOP;
            indexes := indexes || drawn;
        END LOOP;

        FOR n IN 0 .. jsonb_array_length(parts) - 1 LOOP
            part := parts -> n;
            this := part ->> 'account';
            
            IF part ? 'new_holds' THEN
                INSERT INTO @schema@.budgetstore_holds AS t (account, hold_id, request_id, capability_id, disposition, slot, root, budget, commit_index, grant_index, admitted_at, attempts, reserved_until, closed_at, version, lanes, captured, reaped, ttl_implied, held, realized, unaccounted, owed, also_under, tags, caps, authority)
                SELECT this, r.hold_id, r.request_id, r.capability_id, r.disposition, r.slot, r.root, r.budget, indexes[-r.commit_index], r.grant_index, r.admitted_at, r.attempts, r.reserved_until, r.closed_at, new_version, r.lanes, r.captured, r.reaped, r.ttl_implied, r.held, r.realized, r.unaccounted, r.owed, r.also_under, r.tags, r.caps, r.authority
                FROM jsonb_to_recordset(part -> 'new_holds') AS r("account" text, "hold_id" text, "request_id" text, "capability_id" text, "disposition" text, "slot" text, "root" text, "budget" text, "commit_index" bigint, "grant_index" bigint, "admitted_at" bigint, "attempts" bigint, "reserved_until" bigint, "closed_at" bigint, "version" bigint, "lanes" bigint, "captured" boolean, "reaped" boolean, "ttl_implied" boolean, "held" jsonb, "realized" jsonb, "unaccounted" jsonb, "owed" jsonb, "also_under" jsonb, "tags" jsonb, "caps" jsonb, "authority" jsonb);
            END IF;
            IF part ? 'budgets' THEN
                INSERT INTO @schema@.budgetstore_budgets AS t (account, budget_id, parent_id, name, path, made_with, limits, plan, deadline, version, cancelled, wallets, terms, suspension)
                SELECT this, r.budget_id, r.parent_id, r.name, r.path, r.made_with, r.limits, r.plan, r.deadline, new_version, r.cancelled, r.wallets, r.terms, r.suspension
                FROM jsonb_to_recordset(part -> 'budgets') AS r("account" text, "budget_id" text, "parent_id" text, "name" text, "path" text, "made_with" text, "limits" text, "plan" text, "deadline" bigint, "version" bigint, "cancelled" boolean, "wallets" jsonb, "terms" jsonb, "suspension" jsonb) ON CONFLICT ON CONSTRAINT pk_budgetstore_budgets DO UPDATE SET limits = excluded.limits, plan = excluded.plan, version = excluded.version, cancelled = excluded.cancelled, wallets = excluded.wallets, terms = excluded.terms, suspension = excluded.suspension;
            END IF;
            IF part ? 'counters' THEN
                INSERT INTO @schema@.budgetstore_counters AS t (account, budget_id, resource, per, alerted, ends_at, starts_at, consumed, reserved, unaccounted, owed, window_limit, top_up, last_admitted_at)
                SELECT this, r.budget_id, r.resource, r.per, r.alerted, r.ends_at, r.starts_at, r.consumed, r.reserved, r.unaccounted, r.owed, r.window_limit, r.top_up, r.last_admitted_at
                FROM jsonb_to_recordset(part -> 'counters') AS r("account" text, "budget_id" text, "resource" text, "per" text, "alerted" text, "ends_at" bigint, "starts_at" bigint, "consumed" bigint, "reserved" bigint, "unaccounted" bigint, "owed" bigint, "window_limit" bigint, "top_up" bigint, "last_admitted_at" bigint) ON CONFLICT ON CONSTRAINT pk_budgetstore_counters DO UPDATE SET consumed = t.consumed + excluded.consumed, reserved = t.reserved + excluded.reserved, unaccounted = t.unaccounted + excluded.unaccounted, owed = t.owed + excluded.owed, window_limit = excluded.window_limit, top_up = excluded.top_up, alerted = excluded.alerted, last_admitted_at = greatest(t.last_admitted_at, excluded.last_admitted_at) WHERE (t.consumed + excluded.consumed) + (t.reserved + excluded.reserved) + (t.owed + excluded.owed) IS NOT NULL;
            END IF;
            IF part ? 'mentions' THEN
                INSERT INTO @schema@.budgetstore_mentions AS t (account, path, prefix, commit_index, ordinal)
                SELECT this, r.path, r.prefix, indexes[-r.commit_index], r.ordinal
                FROM jsonb_to_recordset(part -> 'mentions') AS r("account" text, "path" text, "prefix" text, "commit_index" bigint, "ordinal" bigint);
            END IF;
            IF part ? 'events' THEN
                INSERT INTO @schema@.budgetstore_events AS t (account, event_id, kind, hold_id, capability_id, root, budget, commit_index, token, recorded_at, grant_index, position, lanes, hold_index, invocation_count_after, exposed_after, realized_after, owed_after, allowed, exposure, realized, unaccounted, owed, details, tags, caps, authority)
                SELECT this, coalesce(r.event_id || indexes[r.ends_with], r.event_id), r.kind, r.hold_id, r.capability_id, r.root, r.budget, indexes[-r.commit_index], new_version, r.recorded_at, r.grant_index, r.position, r.lanes, coalesce(indexes[greatest(-r.hold_index, 0)], r.hold_index), r.invocation_count_after + shifts[4 * n + 1], r.exposed_after + shifts[4 * n + 2], r.realized_after + shifts[4 * n + 3], r.owed_after + shifts[4 * n + 4], r.allowed, r.exposure, r.realized, r.unaccounted, r.owed, r.details, r.tags, r.caps, r.authority
                FROM jsonb_to_recordset(part -> 'events') AS r("account" text, "event_id" text, "kind" text, "hold_id" text, "capability_id" text, "root" text, "budget" text, "commit_index" bigint, "token" bigint, "recorded_at" bigint, "grant_index" bigint, "position" bigint, "lanes" bigint, "hold_index" bigint, "invocation_count_after" bigint, "exposed_after" bigint, "realized_after" bigint, "owed_after" bigint, "allowed" boolean, "exposure" jsonb, "realized" jsonb, "unaccounted" jsonb, "owed" jsonb, "details" jsonb, "tags" jsonb, "caps" jsonb, "authority" jsonb, "ends_with" integer);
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
        'failure', setting, 'state', @schema@.budgetstore_read(first_account, wanted, wait, own, NULL)::json);
END
$body$;
