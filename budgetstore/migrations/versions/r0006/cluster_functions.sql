CREATE FUNCTION @schema@.budgetstore_draw_indexes(above bigint, wanted integer)
RETURNS bigint[] LANGUAGE plpgsql
AS $body$
-- An index is tick * 1024 + node, where a tick is 10 microseconds, counted from the start of 2025.
-- Citus starts each node's sequence at node * 2^48. The lower bits hold the last tick used.
DECLARE
    node bigint;
    tick bigint;
    stored bigint;
BEGIN
    -- Rolling this block back releases the lock at once, and does not undo the `setval`.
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
-- Works out each account's `shared` from its holds, for rows that these functions did not write.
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
CREATE TYPE @schema@.budgetstore_call AS (
    "namespace" text,
    "wait" text,
    "own" boolean,
    "accounts" integer,
    "events" integer,
    "new_version" bigint,
    "revision" bigint,
    "generation" bigint,
    "lease_id" text,
    "pruned" boolean);
CREATE TYPE @schema@.budgetstore_call_locks AS (
    "account" text,
    "capability_id" text,
    "grant_index" bigint);
CREATE TYPE @schema@.budgetstore_call_lookups AS (
    "account" text,
    "id" text,
    "name" text,
    "since" bigint,
    "gap_from" bigint,
    "gap_to" bigint);
CREATE TYPE @schema@.budgetstore_call_grants AS (
    "account" text,
    "version" bigint,
    "next_version" bigint,
    "capability_id" text,
    "grant_index" bigint,
    "invocation_count" bigint,
    "exposed" bigint,
    "realized" bigint,
    "owed" bigint,
    "added_invocation_count" bigint,
    "added_exposed" bigint,
    "added_realized" bigint,
    "added_owed" bigint,
    "fewest_calls" bigint,
    "most_calls" bigint,
    "least_cost" bigint,
    "most_cost" bigint,
    "exact" bigint);
CREATE TYPE @schema@.budgetstore_call_trees AS (
    "account" text,
    "version" bigint);
CREATE TYPE @schema@.budgetstore_call_budget_versions AS (
    "account" text,
    "budget_id" text,
    "version" bigint);
CREATE TYPE @schema@.budgetstore_call_sums AS (
    "account" text,
    "budget_id" text,
    "resource" text,
    "per" text,
    "ends_from" bigint,
    "ends_to" bigint,
    "starts_from" bigint,
    "starts_to" bigint,
    "figures" bigint,
    "low" bigint,
    "high" bigint);
CREATE TYPE @schema@.budgetstore_call_hold_versions AS (
    "account" text,
    "hold_id" text,
    "version" bigint);
CREATE TYPE @schema@.budgetstore_call_unused_ids AS (
    "account" text,
    "event_id" text);
CREATE TYPE @schema@.budgetstore_call_unused_digests AS (
    "account" text,
    "digest" text);
CREATE TYPE @schema@.budgetstore_call_changed_holds AS (
    "commit_index" bigint,
    "hold_id" text,
    "request_id" text,
    "capability_id" text,
    "grant_index" bigint,
    "admitted_at" bigint,
    "attempts" bigint,
    "disposition" text,
    "captured" boolean,
    "reaped" boolean,
    "slot" text,
    "held" jsonb,
    "realized" jsonb,
    "unaccounted" jsonb,
    "reserved_until" bigint,
    "closed_at" bigint,
    "root" text,
    "budget" text,
    "also_under" jsonb,
    "account" text,
    "version" bigint,
    "lanes" bigint,
    "owed" jsonb,
    "tags" jsonb,
    "caps" jsonb,
    "authority" jsonb,
    "ttl_implied" boolean);
CREATE TYPE @schema@.budgetstore_call_budgets AS (
    "budget_id" text,
    "parent_id" text,
    "name" text,
    "path" text,
    "made_with" text,
    "deadline" bigint,
    "limits" text,
    "cancelled" boolean,
    "account" text,
    "version" bigint,
    "plan" text,
    "terms" jsonb,
    "suspension" jsonb,
    "wallets" jsonb);
CREATE TYPE @schema@.budgetstore_call_counters AS (
    "budget_id" text,
    "resource" text,
    "ends_at" bigint,
    "starts_at" bigint,
    "consumed" bigint,
    "reserved" bigint,
    "unaccounted" bigint,
    "per" text,
    "window_limit" bigint,
    "top_up" bigint,
    "alerted" text,
    "last_admitted_at" bigint,
    "account" text,
    "owed" bigint,
    "most" bigint);
CREATE TYPE @schema@.budgetstore_call_new_holds AS (
    "commit_index" bigint,
    "hold_id" text,
    "request_id" text,
    "capability_id" text,
    "grant_index" bigint,
    "admitted_at" bigint,
    "attempts" bigint,
    "disposition" text,
    "captured" boolean,
    "reaped" boolean,
    "slot" text,
    "held" jsonb,
    "realized" jsonb,
    "unaccounted" jsonb,
    "reserved_until" bigint,
    "closed_at" bigint,
    "root" text,
    "budget" text,
    "also_under" jsonb,
    "account" text,
    "version" bigint,
    "lanes" bigint,
    "owed" jsonb,
    "tags" jsonb,
    "caps" jsonb,
    "authority" jsonb,
    "ttl_implied" boolean);
CREATE TYPE @schema@.budgetstore_call_mentions AS (
    "commit_index" bigint,
    "ordinal" bigint,
    "account" text,
    "path" text,
    "prefix" text);
CREATE TYPE @schema@.budgetstore_call_events AS (
    "commit_index" bigint,
    "event_id" text,
    "hold_index" bigint,
    "token" bigint,
    "kind" text,
    "allowed" boolean,
    "recorded_at" bigint,
    "hold_id" text,
    "capability_id" text,
    "grant_index" bigint,
    "exposure" jsonb,
    "realized" jsonb,
    "unaccounted" jsonb,
    "invocation_count_after" bigint,
    "exposed_after" bigint,
    "realized_after" bigint,
    "details" jsonb,
    "root" text,
    "budget" text,
    "position" bigint,
    "account" text,
    "lanes" bigint,
    "owed" jsonb,
    "owed_after" bigint,
    "tags" jsonb,
    "caps" jsonb,
    "authority" jsonb,
    "ends_with" integer,
    "nth_grant" integer);
CREATE FUNCTION @schema@.budgetstore_find(known_generation text, accounts text, holds text, events text, usual_events text, pruned_ids text, budgets text, counters text, inventories text)
RETURNS SETOF json LANGUAGE plpgsql STABLE
AS $body$
-- Being STABLE, this function reads every row as of one instant.
BEGIN
    IF accounts IS NOT NULL THEN
        DECLARE r @schema@.budgetstore_call_lookups;
        BEGIN FOREACH r IN ARRAY accounts::@schema@.budgetstore_call_lookups[] LOOP
            RETURN QUERY SELECT json_build_array('accounts', to_json(t))
            FROM @schema@.budgetstore_accounts AS t WHERE account = r.account;
        END LOOP; END;
    END IF;
    IF holds IS NOT NULL THEN
        DECLARE r @schema@.budgetstore_call_lookups;
        BEGIN FOREACH r IN ARRAY holds::@schema@.budgetstore_call_lookups[] LOOP
            RETURN QUERY SELECT json_build_array('holds', to_json(t))
            FROM @schema@.budgetstore_holds AS t WHERE t.account = r.account AND hold_id = r.id;
        END LOOP; END;
    END IF;
    IF events IS NOT NULL THEN
        DECLARE r @schema@.budgetstore_call_lookups;
        BEGIN FOREACH r IN ARRAY events::@schema@.budgetstore_call_lookups[] LOOP
            RETURN QUERY SELECT json_build_array('events', to_json(t))
            FROM @schema@.budgetstore_events AS t WHERE t.account = r.account AND event_id = r.id;
        END LOOP; END;
    END IF;
    IF usual_events IS NOT NULL THEN
        DECLARE r @schema@.budgetstore_call_lookups;
        BEGIN FOREACH r IN ARRAY usual_events::@schema@.budgetstore_call_lookups[] LOOP
            RETURN QUERY SELECT json_build_array('events', to_json(t))
            FROM @schema@.budgetstore_events AS t WHERE t.account = r.account AND kind IN (r.name, 'consume') AND hold_index =
                        (SELECT commit_index FROM @schema@.budgetstore_holds WHERE account = r.account AND hold_id = r.id);
        END LOOP; END;
    END IF;
    IF pruned_ids IS NOT NULL THEN
        DECLARE r @schema@.budgetstore_call_lookups;
        BEGIN FOREACH r IN ARRAY pruned_ids::@schema@.budgetstore_call_lookups[] LOOP
            RETURN QUERY SELECT json_build_array('pruned_ids', to_json(t))
            FROM @schema@.budgetstore_pruned_ids AS t WHERE t.account = r.account AND digest = r.id;
            RETURN QUERY SELECT json_build_array('pruned_ids', to_json(t))
            FROM @schema@.budgetstore_early_pruned_ids AS t WHERE digest = r.id;
        END LOOP; END;
    END IF;
    IF budgets IS NOT NULL THEN
        DECLARE r @schema@.budgetstore_call_lookups;
        BEGIN FOREACH r IN ARRAY budgets::@schema@.budgetstore_call_lookups[] LOOP
            RETURN QUERY SELECT json_build_array('budgets', to_json(t))
            FROM @schema@.budgetstore_budgets AS t WHERE t.account = r.account AND budget_id = r.id;
        END LOOP; END;
    END IF;
    IF counters IS NOT NULL THEN
        DECLARE r @schema@.budgetstore_call_lookups;
        BEGIN FOREACH r IN ARRAY counters::@schema@.budgetstore_call_lookups[] LOOP
            RETURN QUERY SELECT json_build_array('counters', to_json(t))
            FROM @schema@.budgetstore_counters AS t WHERE t.account = r.account AND budget_id = r.id AND ends_at > r.since AND resource = r.name
                        AND (r.gap_to IS NULL OR ends_at > r.gap_to OR 2 * starts_at - ends_at <= r.gap_from);
        END LOOP; END;
    END IF;
    IF inventories IS NOT NULL THEN
        DECLARE r @schema@.budgetstore_call_lookups;
        BEGIN FOREACH r IN ARRAY inventories::@schema@.budgetstore_call_lookups[] LOOP
            RETURN QUERY SELECT json_build_array('counters', to_json(t))
            FROM @schema@.budgetstore_counters AS t WHERE t.account = r.account AND budget_id = r.id AND ends_at > r.since;
        END LOOP; END;
    END IF;
    PERFORM FROM @schema@.budgetstore_fence AS t WHERE id = 1 AND generation = known_generation::bigint;
    IF NOT FOUND THEN
        RETURN QUERY SELECT json_build_array('plans', to_json(t)) FROM @schema@.budgetstore_plans AS t;
    END IF;
END
$body$;
CREATE FUNCTION @schema@.budgetstore_read_rows(first_account text, header_text text, locks text, accounts text, holds text, events text, usual_events text, pruned_ids text, budgets text, counters text, inventories text)
RETURNS text LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_custom_plan SET lock_timeout = '1s'
AS $body$
DECLARE
    header @schema@.budgetstore_call := (header_text::@schema@.budgetstore_call[])[1];
    fence json;
    ignored text;
BEGIN
    -- A function names its tables' schema, which may since have been renamed.
    IF header.namespace <> '' AND to_regclass(header.namespace || 'budgetstore_fence') <> '@schema@.budgetstore_fence'::regclass THEN
        RAISE undefined_function USING MESSAGE = 'the functions were installed in another schema';
    END IF;
    ignored := set_config('lock_timeout', header.wait, true);
    IF locks IS NOT NULL THEN
        -- A SET clause is undone before COMMIT, so what must last until then is set here.
        IF header.own THEN
            ignored := set_config('idle_in_transaction_session_timeout', '5s', true);
            IF current_setting('synchronous_commit') = 'off' THEN
                ignored := set_config('synchronous_commit', 'on', true);
            END IF;
        END IF;
        IF current_setting('transaction_isolation') <> 'read committed' THEN
            -- A plain read could miss a claim made since the snapshot. A locking read fails instead.
            PERFORM FROM @schema@.budgetstore_fence AS t WHERE id = 1 FOR SHARE;
        END IF;
    END IF;
    -- The fence is locked first, as it is by `claim` and by migrations, so that none can deadlock.
    SELECT to_json(t) INTO fence FROM @schema@.budgetstore_fence AS t WHERE id = 1;
    IF locks IS NOT NULL THEN
        PERFORM @schema@.budgetstore_pin_shards(ARRAY(SELECT account FROM unnest(locks::@schema@.budgetstore_call_locks[]) ORDER BY 1));
    END IF;
    IF locks IS NOT NULL THEN
        DECLARE r @schema@.budgetstore_call_locks;
        BEGIN FOREACH r IN ARRAY locks::@schema@.budgetstore_call_locks[] LOOP
            INSERT INTO @schema@.budgetstore_accounts AS t (version, account, capability_id, grant_index)
            VALUES (header.new_version, r.account, r.capability_id, r.grant_index)
            ON CONFLICT (account) DO UPDATE SET version = t.version;
        END LOOP; END;
    END IF;
    RETURN (SELECT json_build_array(fence, json_agg(found_row))
        FROM @schema@.budgetstore_find(header.generation::text, accounts, holds, events, usual_events, pruned_ids, budgets, counters, inventories) AS found_row);
END
$body$;
CREATE FUNCTION @schema@.budgetstore_write_rows(first_account text, header_text text, grants text, trees text, budget_versions text, sums text, hold_versions text, unused_ids text, unused_digests text, changed_holds text, budgets text, counters text, new_holds text, mentions text, events text)
RETURNS text LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_custom_plan SET lock_timeout = '1s'
AS $body$
DECLARE
    header @schema@.budgetstore_call := (header_text::@schema@.budgetstore_call[])[1];
    ignored text;
    passes boolean;
    highest bigint;
    indexes bigint[];
    -- Four figures for each grant: how far its stored usage was from what the rules saw.
    shifts bigint[];
    shift bigint[];
BEGIN
    -- A function names its tables' schema, which may since have been renamed.
    IF header.namespace <> '' AND to_regclass(header.namespace || 'budgetstore_fence') <> '@schema@.budgetstore_fence'::regclass THEN
        RAISE undefined_function USING MESSAGE = 'the functions were installed in another schema';
    END IF;
    ignored := set_config('lock_timeout', header.wait, true);
    -- A SET clause is undone before COMMIT, so what must last until then is set here.
    IF header.own THEN
        ignored := set_config('idle_in_transaction_session_timeout', '5s', true);
        IF current_setting('synchronous_commit') = 'off' THEN
            ignored := set_config('synchronous_commit', 'on', true);
        END IF;
    END IF;
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        -- A plain read could miss a claim made since the snapshot. A locking read fails instead.
        PERFORM FROM @schema@.budgetstore_fence AS t WHERE id = 1 FOR SHARE;
    END IF;
    -- Raising inside this block takes back the write, and releases its locks.
    BEGIN
        SELECT greatest(index_floor, adoptable_through) INTO highest FROM @schema@.budgetstore_fence AS t
        WHERE id = 1 AND header.revision BETWEEN oldest_writer AND revision AND generation = header.generation AND coalesce(lease_id, '') = coalesce(header.lease_id, '') AND pruned = header.pruned;
        IF NOT FOUND THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
        IF header.accounts > 1 THEN
            PERFORM @schema@.budgetstore_pin_shards(ARRAY(SELECT account FROM unnest(grants::@schema@.budgetstore_call_grants[]) UNION SELECT account FROM unnest(trees::@schema@.budgetstore_call_trees[]) ORDER BY 1));
        END IF;
        IF grants IS NOT NULL THEN
            DECLARE r @schema@.budgetstore_call_grants;
            BEGIN FOREACH r IN ARRAY grants::@schema@.budgetstore_call_grants[] LOOP
                UPDATE @schema@.budgetstore_accounts AS t SET version = r.next_version,
                    invocation_count = coalesce(coalesce(invocation_count, 0) + r.added_invocation_count, invocation_count),
                    exposed = coalesce(coalesce(exposed, 0) + r.added_exposed, exposed),
                    realized = coalesce(coalesce(realized, 0) + r.added_realized, realized),
                    owed = coalesce(coalesce(owed, 0) + r.added_owed, owed)
                WHERE account = r.account
                    AND version = r.version
                        AND coalesce(invocation_count, 0) BETWEEN r.fewest_calls AND r.most_calls
                        AND coalesce(exposed + realized + owed, 0) BETWEEN r.least_cost AND r.most_cost
                        AND (r.exact = 0 OR (invocation_count, exposed, realized, owed) = (r.invocation_count, r.exposed, r.realized, r.owed))
                RETURNING ARRAY[t.invocation_count - r.invocation_count - r.added_invocation_count, t.exposed - r.exposed - r.added_exposed, t.realized - r.realized - r.added_realized, t.owed - r.owed - r.added_owed] INTO shift;
                IF NOT FOUND AND r.version IS NULL THEN
                    INSERT INTO @schema@.budgetstore_accounts AS t (account, version, capability_id, grant_index, invocation_count, exposed, realized, owed)
                    VALUES (r.account, header.new_version, r.capability_id, r.grant_index, r.invocation_count + r.added_invocation_count, r.exposed + r.added_exposed, r.realized + r.added_realized, r.owed + r.added_owed)
                    ON CONFLICT DO NOTHING
                    RETURNING ARRAY[t.invocation_count - r.invocation_count - r.added_invocation_count, t.exposed - r.exposed - r.added_exposed, t.realized - r.realized - r.added_realized, t.owed - r.owed - r.added_owed] INTO shift;
                END IF;
                IF NOT FOUND THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
                shifts := shifts || shift;
            END LOOP; END;
        END IF;
        IF trees IS NOT NULL THEN
            DECLARE r @schema@.budgetstore_call_trees;
            BEGIN FOREACH r IN ARRAY trees::@schema@.budgetstore_call_trees[] LOOP
                UPDATE @schema@.budgetstore_accounts AS t SET version = version
                WHERE account = r.account
                    AND version = r.version;
                IF NOT FOUND AND r.version IS NULL THEN
                    INSERT INTO @schema@.budgetstore_accounts AS t (account, version)
                    VALUES (r.account, header.new_version)
                    ON CONFLICT DO NOTHING;
                END IF;
                IF NOT FOUND THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
            END LOOP; END;
        END IF;
        IF budget_versions IS NOT NULL THEN
            DECLARE r @schema@.budgetstore_call_budget_versions;
            BEGIN FOREACH r IN ARRAY budget_versions::@schema@.budgetstore_call_budget_versions[] LOOP
                SELECT (version = r.version) IS TRUE INTO passes
                FROM @schema@.budgetstore_budgets AS t WHERE t.account = r.account AND budget_id = r.budget_id;
                IF NOT coalesce(passes, r.version IS NULL) THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
            END LOOP; END;
        END IF;
        IF sums IS NOT NULL THEN
            DECLARE r @schema@.budgetstore_call_sums;
            BEGIN FOREACH r IN ARRAY sums::@schema@.budgetstore_call_sums[] LOOP
                SELECT (coalesce(sum(consumed * (r.figures >> 0 & 1) + reserved * (r.figures >> 1 & 1) + unaccounted * (r.figures >> 2 & 1) + owed * (r.figures >> 3 & 1)), 0)
                        BETWEEN r.low AND r.high) IS TRUE INTO passes
                FROM @schema@.budgetstore_counters AS t WHERE t.account = r.account AND budget_id = r.budget_id AND resource = r.resource AND per = r.per
                        AND ends_at BETWEEN r.ends_from AND r.ends_to
                        AND starts_at BETWEEN r.starts_from AND r.starts_to;
                IF NOT coalesce(passes, false) THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
            END LOOP; END;
        END IF;
        IF hold_versions IS NOT NULL THEN
            DECLARE r @schema@.budgetstore_call_hold_versions;
            BEGIN FOREACH r IN ARRAY hold_versions::@schema@.budgetstore_call_hold_versions[] LOOP
                SELECT (version = r.version) IS TRUE INTO passes
                FROM @schema@.budgetstore_holds AS t WHERE t.account = r.account AND hold_id = r.hold_id;
                IF NOT coalesce(passes, r.version IS NULL) THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
            END LOOP; END;
        END IF;
        IF unused_ids IS NOT NULL THEN
            DECLARE r @schema@.budgetstore_call_unused_ids;
            BEGIN FOREACH r IN ARRAY unused_ids::@schema@.budgetstore_call_unused_ids[] LOOP
                SELECT (false) IS TRUE INTO passes
                FROM @schema@.budgetstore_events AS t WHERE t.account = r.account AND event_id = r.event_id;
                IF NOT coalesce(passes, true) THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
            END LOOP; END;
        END IF;
        IF unused_digests IS NOT NULL THEN
            DECLARE r @schema@.budgetstore_call_unused_digests;
            BEGIN FOREACH r IN ARRAY unused_digests::@schema@.budgetstore_call_unused_digests[] LOOP
                SELECT (false) IS TRUE INTO passes
                FROM @schema@.budgetstore_pruned_ids AS t WHERE t.account = r.account AND digest = r.digest;
                IF NOT coalesce(passes, true) THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
                SELECT (false) IS TRUE INTO passes
                FROM @schema@.budgetstore_early_pruned_ids AS t WHERE digest = r.digest;
                IF NOT coalesce(passes, true) THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
            END LOOP; END;
        END IF;
        IF changed_holds IS NOT NULL THEN
            DECLARE r @schema@.budgetstore_call_changed_holds;
            BEGIN FOREACH r IN ARRAY changed_holds::@schema@.budgetstore_call_changed_holds[] LOOP
                UPDATE @schema@.budgetstore_holds AS t SET attempts = r.attempts,
                    disposition = r.disposition,
                    captured = r.captured,
                    reaped = r.reaped,
                    slot = r.slot,
                    held = r.held,
                    realized = r.realized,
                    unaccounted = r.unaccounted,
                    reserved_until = r.reserved_until,
                    closed_at = r.closed_at,
                    version = header.new_version,
                    lanes = r.lanes,
                    owed = r.owed,
                    tags = r.tags,
                    ttl_implied = r.ttl_implied
                WHERE t.account = r.account AND hold_id = r.hold_id
                    AND version = r.version;
                IF NOT FOUND THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
            END LOOP; END;
        END IF;
        IF budgets IS NOT NULL THEN
            DECLARE r @schema@.budgetstore_call_budgets;
            BEGIN FOREACH r IN ARRAY budgets::@schema@.budgetstore_call_budgets[] LOOP
                UPDATE @schema@.budgetstore_budgets AS t SET limits = r.limits,
                    cancelled = r.cancelled,
                    version = header.new_version,
                    plan = r.plan,
                    terms = r.terms,
                    suspension = r.suspension,
                    wallets = r.wallets
                WHERE t.account = r.account AND budget_id = r.budget_id;
                IF NOT FOUND AND true THEN
                    INSERT INTO @schema@.budgetstore_budgets AS t (budget_id, parent_id, name, path, made_with, deadline, limits, cancelled, account, version, plan, terms, suspension, wallets)
                    VALUES (r.budget_id, r.parent_id, r.name, r.path, r.made_with, r.deadline, r.limits, r.cancelled, r.account, header.new_version, r.plan, r.terms, r.suspension, r.wallets)
                    ON CONFLICT DO NOTHING;
                END IF;
                IF NOT FOUND THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
            END LOOP; END;
        END IF;
        IF counters IS NOT NULL THEN
            DECLARE r @schema@.budgetstore_call_counters;
            BEGIN FOREACH r IN ARRAY counters::@schema@.budgetstore_call_counters[] LOOP
                UPDATE @schema@.budgetstore_counters AS t SET consumed = consumed + r.consumed,
                    reserved = reserved + r.reserved,
                    unaccounted = unaccounted + r.unaccounted,
                    window_limit = r.window_limit,
                    top_up = r.top_up,
                    alerted = r.alerted,
                    last_admitted_at = CASE WHEN last_admitted_at > r.last_admitted_at THEN last_admitted_at ELSE coalesce(r.last_admitted_at, last_admitted_at) END,
                    owed = owed + r.owed
                WHERE t.account = r.account AND budget_id = r.budget_id AND resource = r.resource AND per = r.per AND ends_at = r.ends_at AND starts_at = r.starts_at
                    AND consumed + reserved + owed <= r.most;
                IF NOT FOUND AND true THEN
                    INSERT INTO @schema@.budgetstore_counters AS t (budget_id, resource, ends_at, starts_at, consumed, reserved, unaccounted, per, window_limit, top_up, alerted, last_admitted_at, account, owed)
                    VALUES (r.budget_id, r.resource, r.ends_at, r.starts_at, r.consumed, r.reserved, r.unaccounted, r.per, r.window_limit, r.top_up, r.alerted, r.last_admitted_at, r.account, r.owed)
                    ON CONFLICT DO NOTHING;
                END IF;
                IF NOT FOUND THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
            END LOOP; END;
        END IF;
        IF header.events = 0 THEN
            RAISE SQLSTATE 'BS002';
        END IF;
        -- Indexes are drawn under the accounts' locks, so they rise with each account's commits.
        IF grants IS NOT NULL THEN
            DECLARE r @schema@.budgetstore_call_grants;
            BEGIN FOREACH r IN ARRAY grants::@schema@.budgetstore_call_grants[] LOOP
                SELECT greatest(highest, last_index) INTO highest FROM @schema@.budgetstore_accounts AS t
                WHERE t.account = r.account;
            END LOOP; END;
        END IF;
        IF trees IS NOT NULL THEN
            DECLARE r @schema@.budgetstore_call_trees;
            BEGIN FOREACH r IN ARRAY trees::@schema@.budgetstore_call_trees[] LOOP
                SELECT greatest(highest, last_index) INTO highest FROM @schema@.budgetstore_accounts AS t
                WHERE t.account = r.account;
            END LOOP; END;
        END IF;
        indexes := @schema@.budgetstore_draw_indexes(highest, header.events);
        highest := indexes[header.events];
        IF grants IS NOT NULL THEN
            DECLARE r @schema@.budgetstore_call_grants;
            BEGIN FOREACH r IN ARRAY grants::@schema@.budgetstore_call_grants[] LOOP
                UPDATE @schema@.budgetstore_accounts AS t
                SET last_index = highest,
                    shared = (shared AND r.version IS NOT NULL) OR header.accounts > 1
                WHERE t.account = r.account;
            END LOOP; END;
        END IF;
        IF trees IS NOT NULL THEN
            DECLARE r @schema@.budgetstore_call_trees;
            BEGIN FOREACH r IN ARRAY trees::@schema@.budgetstore_call_trees[] LOOP
                UPDATE @schema@.budgetstore_accounts AS t
                SET last_index = highest,
                    shared = (shared AND r.version IS NOT NULL) OR header.accounts > 1
                WHERE t.account = r.account;
            END LOOP; END;
        END IF;
        IF new_holds IS NOT NULL THEN
            DECLARE r @schema@.budgetstore_call_new_holds;
            BEGIN FOREACH r IN ARRAY new_holds::@schema@.budgetstore_call_new_holds[] LOOP
                r.commit_index := indexes[-r.commit_index];
                INSERT INTO @schema@.budgetstore_holds AS t (commit_index, hold_id, request_id, capability_id, grant_index, admitted_at, attempts, disposition, captured, reaped, slot, held, realized, unaccounted, reserved_until, closed_at, root, budget, also_under, account, version, lanes, owed, tags, caps, authority, ttl_implied)
                VALUES (r.commit_index, r.hold_id, r.request_id, r.capability_id, r.grant_index, r.admitted_at, r.attempts, r.disposition, r.captured, r.reaped, r.slot, r.held, r.realized, r.unaccounted, r.reserved_until, r.closed_at, r.root, r.budget, r.also_under, r.account, header.new_version, r.lanes, r.owed, r.tags, r.caps, r.authority, r.ttl_implied);
            END LOOP; END;
        END IF;
        IF mentions IS NOT NULL THEN
            DECLARE r @schema@.budgetstore_call_mentions;
            BEGIN FOREACH r IN ARRAY mentions::@schema@.budgetstore_call_mentions[] LOOP
                r.commit_index := indexes[-r.commit_index];
                INSERT INTO @schema@.budgetstore_mentions AS t (commit_index, ordinal, account, path, prefix)
                VALUES (r.commit_index, r.ordinal, r.account, r.path, r.prefix);
            END LOOP; END;
        END IF;
        IF events IS NOT NULL THEN
            DECLARE r @schema@.budgetstore_call_events;
            BEGIN FOREACH r IN ARRAY events::@schema@.budgetstore_call_events[] LOOP
                r.commit_index := indexes[-r.commit_index];
                r.event_id := coalesce(r.event_id || indexes[r.ends_with], r.event_id);
                r.hold_index := coalesce(indexes[greatest(-r.hold_index, 0)], r.hold_index);
                r.invocation_count_after := r.invocation_count_after + shifts[4 * r.nth_grant + 1];
                r.exposed_after := r.exposed_after + shifts[4 * r.nth_grant + 2];
                r.realized_after := r.realized_after + shifts[4 * r.nth_grant + 3];
                r.owed_after := r.owed_after + shifts[4 * r.nth_grant + 4];
                INSERT INTO @schema@.budgetstore_events AS t (commit_index, event_id, hold_index, token, kind, allowed, recorded_at, hold_id, capability_id, grant_index, exposure, realized, unaccounted, invocation_count_after, exposed_after, realized_after, details, root, budget, position, account, lanes, owed, owed_after, tags, caps, authority)
                VALUES (r.commit_index, r.event_id, r.hold_index, header.new_version, r.kind, r.allowed, r.recorded_at, r.hold_id, r.capability_id, r.grant_index, r.exposure, r.realized, r.unaccounted, r.invocation_count_after, r.exposed_after, r.realized_after, r.details, r.root, r.budget, r.position, r.account, r.lanes, r.owed, r.owed_after, r.tags, r.caps, r.authority);
            END LOOP; END;
        END IF;
        RETURN array_to_json(indexes || shifts);
    EXCEPTION
        WHEN SQLSTATE 'BS002' THEN  -- the guard holds, and there is nothing to write
            RETURN '[]';
        -- Differences that were worked out from stale rows can break a constraint first.
        WHEN SQLSTATE 'BS001' OR unique_violation OR check_violation OR numeric_value_out_of_range
        THEN
            RETURN to_json(SQLERRM);
    END;
END
$body$;
CREATE FUNCTION @schema@.budgetstore_lock_shards(first_account text, accounts text[])
RETURNS void LANGUAGE plpgsql SET citus.enable_ddl_propagation = off
SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $body$
-- This runs as its owner, because an application's role may not take either lock.
DECLARE
    pinned text;
BEGIN
    -- A split must lock every distributed table before it commits. Calls never write this one, and
    -- a move locks it only on the coordinator.
    LOCK TABLE @schema@.budgetstore_checkpoints IN SHARE MODE;
    -- The positions can no longer change. Mode 5 is SHARE, which Citus's own writes take.
    FOREACH pinned IN ARRAY accounts LOOP
        PERFORM lock_shard_metadata(5,
            ARRAY[get_shard_id_for_distribution_column('@schema@.budgetstore_accounts', pinned)]);
    END LOOP;
END
$body$;
CREATE FUNCTION @schema@.budgetstore_pin_shards(accounts text[])
RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan
AS $body$
DECLARE
    pinned text;
BEGIN
    -- No row matches, but Citus waits for any move or split of the shard. Waiting for that split
    -- while holding it up would be a deadlock.
    FOREACH pinned IN ARRAY accounts LOOP
        UPDATE @schema@.budgetstore_accounts SET version = 0 WHERE account = pinned AND version <> version;
    END LOOP;
    -- Citus sends a call in the FROM clause to its first argument's worker.
    PERFORM FROM @schema@.budgetstore_lock_shards(accounts[1], accounts);
END
$body$;
CREATE FUNCTION @schema@.budgetstore_write_on_shard(first_account text, header_text text, grants text, trees text, budget_versions text, sums text, hold_versions text, unused_ids text, unused_digests text, changed_holds text, budgets text, counters text, new_holds text, mentions text, events text)
RETURNS text LANGUAGE plpgsql SET citus.enable_ddl_propagation = off
SET plan_cache_mode = force_custom_plan SET lock_timeout = '1s'
AS $body$
-- Returns null, having written nothing, if the account's shard has no copy that can be used.
DECLARE
    header @schema@.budgetstore_call := (header_text::@schema@.budgetstore_call[])[1];
    shard_copy text := '@schema@.budgetstore_write_'
        || get_shard_id_for_distribution_column('@schema@.budgetstore_accounts', first_account);
    answer text;
BEGIN
    answer := set_config('lock_timeout', header.wait, true);
    -- `claim` and migrations lock the fence's table, and not the shard that the copy reads.
    LOCK TABLE @schema@.budgetstore_fence IN ACCESS SHARE MODE;
    PERFORM @schema@.budgetstore_pin_shards(ARRAY[first_account]);
    IF to_regproc(shard_copy) IS NULL
        -- A snapshot from earlier in the transaction could miss a shard move.
        OR current_setting('transaction_isolation') <> 'read committed'
        -- Citus would then use a second connection, whose locks the copy would wait for.
        OR NOT current_setting('citus.enable_local_execution')::boolean
    THEN
        RETURN NULL;
    END IF;
    EXECUTE 'SELECT ' || shard_copy || '($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)'
    INTO answer USING first_account, header_text, grants, trees, budget_versions, sums, hold_versions, unused_ids, unused_digests, changed_holds, budgets, counters, new_holds, mentions, events;
    RETURN answer;
END
$body$;
CREATE FUNCTION @schema@.budgetstore_refresh_shard_copies()
RETURNS void LANGUAGE plpgsql
AS $body$
-- Creates the copies that are missing, and drops the copies that are out of date.
DECLARE
    original pg_proc;
    account_shard record;
    shard record;
    shards bigint[];
    source text;
    wanted jsonb := '{}';
    copy_name text;
BEGIN
    -- An older revision's function may remain under the same name, with other arguments.
    SELECT * INTO original FROM pg_proc WHERE oid = '@schema@.budgetstore_write_rows(text, text, text, text, text, text, text, text, text, text, text, text, text, text, text)'::regprocedure;
    -- Shards that Citus itself replicates get no copy, since it would write to only one replica.
    FOR account_shard IN
        SELECT * FROM pg_dist_shard JOIN pg_dist_partition USING (logicalrelid)
        WHERE logicalrelid = to_regclass('@schema@.budgetstore_accounts') AND repmodel = 's'
    LOOP
        source := original.prosrc;
        shards := '{}';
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
            format($copy$BEGIN
    IF cardinality(%1$L::bigint[]) <> (
        SELECT count(*) FROM pg_dist_placement WHERE shardid = ANY (%1$L::bigint[])
            AND groupid = (SELECT nullif(groupid, 0) FROM pg_dist_local_group))
    THEN RETURN NULL; END IF;
%2$s;
END$copy$, shards, source));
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
RETURNS text LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan SET lock_timeout = '1s' AS %L$copy$,
            '@schema@.' || copy_name, pg_get_function_arguments(original.oid), source);
    END LOOP;
END
$body$;
CREATE FUNCTION @schema@.budgetstore_read(first_account text, header_text text, locks text, accounts text, holds text, events text, usual_events text, pruned_ids text, budgets text, counters text, inventories text)
RETURNS text LANGUAGE plpgsql SET citus.propagate_set_commands = 'local'
AS $body$
DECLARE
    header @schema@.budgetstore_call := (header_text::@schema@.budgetstore_call[])[1];
    their_wait text := current_setting('lock_timeout');
    answer text;
    -- Citus passes SET LOCAL on to the workers only from within a transaction or a DO block.
    everywhere text := 'DO $set$ BEGIN SET LOCAL %I = %L; END $set$';
BEGIN
    IF header.accounts = 1 THEN
        RETURN @schema@.budgetstore_read_rows(first_account, header_text, locks, accounts, holds, events, usual_events, pruned_ids, budgets, counters, inventories);
    END IF;
    EXECUTE format(everywhere, 'lock_timeout', header.wait);
    IF header.own THEN
        EXECUTE format(everywhere, 'synchronous_commit',
            coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'));
    END IF;
    answer := @schema@.budgetstore_read_rows(first_account, header_text, locks, accounts, holds, events, usual_events, pruned_ids, budgets, counters, inventories);
    EXECUTE format(everywhere, 'lock_timeout', their_wait);
    RETURN answer;
END
$body$;
CREATE FUNCTION @schema@.budgetstore_write(first_account text, header_text text, grants text, trees text, budget_versions text, sums text, hold_versions text, unused_ids text, unused_digests text, changed_holds text, budgets text, counters text, new_holds text, mentions text, events text)
RETURNS text LANGUAGE plpgsql SET citus.propagate_set_commands = 'local'
AS $body$
DECLARE
    header @schema@.budgetstore_call := (header_text::@schema@.budgetstore_call[])[1];
    their_wait text := current_setting('lock_timeout');
    answer text;
    -- Citus passes SET LOCAL on to the workers only from within a transaction or a DO block.
    everywhere text := 'DO $set$ BEGIN SET LOCAL %I = %L; END $set$';
BEGIN
    IF header.accounts = 1 THEN
        RETURN coalesce(@schema@.budgetstore_write_on_shard(first_account, header_text, grants, trees, budget_versions, sums, hold_versions, unused_ids, unused_digests, changed_holds, budgets, counters, new_holds, mentions, events),
@schema@.budgetstore_write_rows(first_account, header_text, grants, trees, budget_versions, sums, hold_versions, unused_ids, unused_digests, changed_holds, budgets, counters, new_holds, mentions, events));
    END IF;
    EXECUTE format(everywhere, 'lock_timeout', header.wait);
    IF header.own THEN
        EXECUTE format(everywhere, 'synchronous_commit',
            coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'));
    END IF;
    answer := @schema@.budgetstore_write_rows(first_account, header_text, grants, trees, budget_versions, sums, hold_versions, unused_ids, unused_digests, changed_holds, budgets, counters, new_holds, mentions, events);
    EXECUTE format(everywhere, 'lock_timeout', their_wait);
    RETURN answer;
END
$body$;