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
            FROM @schema@.budgetstore_holds AS t WHERE hold_id = r.id;
        END LOOP; END;
    END IF;
    IF events IS NOT NULL THEN
        DECLARE r @schema@.budgetstore_call_lookups;
        BEGIN FOREACH r IN ARRAY events::@schema@.budgetstore_call_lookups[] LOOP
            RETURN QUERY SELECT json_build_array('events', to_json(t))
            FROM @schema@.budgetstore_events AS t WHERE event_id = r.id;
        END LOOP; END;
    END IF;
    IF usual_events IS NOT NULL THEN
        DECLARE r @schema@.budgetstore_call_lookups;
        BEGIN FOREACH r IN ARRAY usual_events::@schema@.budgetstore_call_lookups[] LOOP
            RETURN QUERY SELECT json_build_array('events', to_json(t))
            FROM @schema@.budgetstore_events AS t WHERE kind IN (r.name, 'consume') AND hold_index =
                        (SELECT commit_index FROM @schema@.budgetstore_holds WHERE account = r.account AND hold_id = r.id);
        END LOOP; END;
    END IF;
    IF pruned_ids IS NOT NULL THEN
        DECLARE r @schema@.budgetstore_call_lookups;
        BEGIN FOREACH r IN ARRAY pruned_ids::@schema@.budgetstore_call_lookups[] LOOP
            RETURN QUERY SELECT json_build_array('pruned_ids', to_json(t))
            FROM @schema@.budgetstore_pruned_ids AS t WHERE digest = r.id;
        END LOOP; END;
    END IF;
    IF budgets IS NOT NULL THEN
        DECLARE r @schema@.budgetstore_call_lookups;
        BEGIN FOREACH r IN ARRAY budgets::@schema@.budgetstore_call_lookups[] LOOP
            RETURN QUERY SELECT json_build_array('budgets', to_json(t))
            FROM @schema@.budgetstore_budgets AS t WHERE budget_id = r.id;
        END LOOP; END;
    END IF;
    IF counters IS NOT NULL THEN
        DECLARE r @schema@.budgetstore_call_lookups;
        BEGIN FOREACH r IN ARRAY counters::@schema@.budgetstore_call_lookups[] LOOP
            RETURN QUERY SELECT json_build_array('counters', to_json(t))
            FROM @schema@.budgetstore_counters AS t WHERE budget_id = r.id AND ends_at > r.since AND resource = r.name
                        AND (r.gap_to IS NULL OR ends_at > r.gap_to OR 2 * starts_at - ends_at <= r.gap_from);
        END LOOP; END;
    END IF;
    IF inventories IS NOT NULL THEN
        DECLARE r @schema@.budgetstore_call_lookups;
        BEGIN FOREACH r IN ARRAY inventories::@schema@.budgetstore_call_lookups[] LOOP
            RETURN QUERY SELECT json_build_array('counters', to_json(t))
            FROM @schema@.budgetstore_counters AS t WHERE budget_id = r.id AND ends_at > r.since;
        END LOOP; END;
    END IF;
    PERFORM FROM @schema@.budgetstore_fence AS t WHERE id = 1 AND generation = known_generation::bigint;
    IF NOT FOUND THEN
        RETURN QUERY SELECT json_build_array('plans', to_json(t)) FROM @schema@.budgetstore_plans AS t;
    END IF;
END
$body$;
CREATE FUNCTION @schema@.budgetstore_read(first_account text, header_text text, locks text, accounts text, holds text, events text, usual_events text, pruned_ids text, budgets text, counters text, inventories text)
RETURNS text LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan SET lock_timeout = '1s'
AS $body$
DECLARE
    header @schema@.budgetstore_call := (header_text::@schema@.budgetstore_call[])[1];
    fence json;
    ignored text;
BEGIN
    -- A function names its tables' schema, which may since have been renamed.
    IF to_regclass(header.namespace || 'budgetstore_fence') <> '@schema@.budgetstore_fence'::regclass THEN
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
CREATE FUNCTION @schema@.budgetstore_write(first_account text, header_text text, grants text, trees text, budget_versions text, sums text, hold_versions text, unused_ids text, unused_digests text, changed_holds text, budgets text, counters text, new_holds text, mentions text, events text)
RETURNS text LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan SET lock_timeout = '1s'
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
    IF to_regclass(header.namespace || 'budgetstore_fence') <> '@schema@.budgetstore_fence'::regclass THEN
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
        SELECT greatest(
            (SELECT commit_index FROM @schema@.budgetstore_events ORDER BY commit_index DESC LIMIT 1),
            (SELECT pruned_through FROM @schema@.budgetstore_journal WHERE id = 1), 0) INTO highest FROM @schema@.budgetstore_fence AS t
        WHERE id = 1 AND header.revision BETWEEN oldest_writer AND revision AND generation = header.generation AND coalesce(lease_id, '') = coalesce(header.lease_id, '') AND pruned = header.pruned;
        IF NOT FOUND THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
        IF header.own AND pg_current_xact_id_if_assigned() IS NULL THEN
            ignored := pg_advisory_xact_lock(hashtextextended('@schema@.budgetstore_accounts' || first_account, 0));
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
                FROM @schema@.budgetstore_budgets AS t WHERE budget_id = r.budget_id;
                IF NOT coalesce(passes, r.version IS NULL) THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
            END LOOP; END;
        END IF;
        IF sums IS NOT NULL THEN
            DECLARE r @schema@.budgetstore_call_sums;
            BEGIN FOREACH r IN ARRAY sums::@schema@.budgetstore_call_sums[] LOOP
                SELECT (coalesce(sum(consumed * (r.figures >> 0 & 1) + reserved * (r.figures >> 1 & 1) + unaccounted * (r.figures >> 2 & 1) + owed * (r.figures >> 3 & 1)), 0)
                        BETWEEN r.low AND r.high) IS TRUE INTO passes
                FROM @schema@.budgetstore_counters AS t WHERE budget_id = r.budget_id AND resource = r.resource AND per = r.per
                        AND ends_at BETWEEN r.ends_from AND r.ends_to
                        AND starts_at BETWEEN r.starts_from AND r.starts_to;
                IF NOT coalesce(passes, false) THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
            END LOOP; END;
        END IF;
        IF hold_versions IS NOT NULL THEN
            DECLARE r @schema@.budgetstore_call_hold_versions;
            BEGIN FOREACH r IN ARRAY hold_versions::@schema@.budgetstore_call_hold_versions[] LOOP
                SELECT (version = r.version) IS TRUE INTO passes
                FROM @schema@.budgetstore_holds AS t WHERE hold_id = r.hold_id;
                IF NOT coalesce(passes, r.version IS NULL) THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
            END LOOP; END;
        END IF;
        IF unused_ids IS NOT NULL THEN
            DECLARE r @schema@.budgetstore_call_unused_ids;
            BEGIN FOREACH r IN ARRAY unused_ids::@schema@.budgetstore_call_unused_ids[] LOOP
                SELECT (false) IS TRUE INTO passes
                FROM @schema@.budgetstore_events AS t WHERE event_id = r.event_id;
                IF NOT coalesce(passes, true) THEN RAISE 'a guard failed' USING ERRCODE = 'BS001'; END IF;
            END LOOP; END;
        END IF;
        IF unused_digests IS NOT NULL THEN
            DECLARE r @schema@.budgetstore_call_unused_digests;
            BEGIN FOREACH r IN ARRAY unused_digests::@schema@.budgetstore_call_unused_digests[] LOOP
                SELECT (false) IS TRUE INTO passes
                FROM @schema@.budgetstore_pruned_ids AS t WHERE digest = r.digest;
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
                WHERE hold_id = r.hold_id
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
                WHERE budget_id = r.budget_id;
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
                WHERE budget_id = r.budget_id AND resource = r.resource AND per = r.per AND ends_at = r.ends_at AND starts_at = r.starts_at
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
        DECLARE drawn bigint;
        BEGIN WHILE coalesce(cardinality(indexes), 0) < header.events LOOP
            drawn := nextval('@schema@.budgetstore_events_commit_index_seq');
            IF drawn > highest THEN
                indexes := indexes || drawn;
            ELSE
                -- Logical replication does not copy sequences, so after a cutover this one is behind.
                -- Under this lock each other writer draws only once, too few to overtake the jump.
                ignored := pg_advisory_xact_lock('@schema@.budgetstore_events_commit_index_seq'::regclass::oid::integer, 0);
                IF highest - nextval('@schema@.budgetstore_events_commit_index_seq') > 10000
                    AND has_sequence_privilege('@schema@.budgetstore_events_commit_index_seq', 'UPDATE')
                THEN
                    drawn := setval('@schema@.budgetstore_events_commit_index_seq', highest);
                END IF;
            END IF;
        END LOOP; END;
        IF new_holds IS NOT NULL THEN
            INSERT INTO @schema@.budgetstore_holds AS t (commit_index, hold_id, request_id, capability_id, grant_index, admitted_at, attempts, disposition, captured, reaped, slot, held, realized, unaccounted, reserved_until, closed_at, root, budget, also_under, account, version, lanes, owed, tags, caps, authority, ttl_implied)
            SELECT indexes[-r.commit_index], r.hold_id, r.request_id, r.capability_id, r.grant_index, r.admitted_at, r.attempts, r.disposition, r.captured, r.reaped, r.slot, r.held, r.realized, r.unaccounted, r.reserved_until, r.closed_at, r.root, r.budget, r.also_under, r.account, header.new_version, r.lanes, r.owed, r.tags, r.caps, r.authority, r.ttl_implied
            FROM unnest(new_holds::@schema@.budgetstore_call_new_holds[]) AS r;
        END IF;
        IF mentions IS NOT NULL THEN
            INSERT INTO @schema@.budgetstore_mentions AS t (commit_index, ordinal, account, path, prefix)
            SELECT indexes[-r.commit_index], r.ordinal, r.account, r.path, r.prefix
            FROM unnest(mentions::@schema@.budgetstore_call_mentions[]) AS r;
        END IF;
        IF events IS NOT NULL THEN
            INSERT INTO @schema@.budgetstore_events AS t (commit_index, event_id, hold_index, token, kind, allowed, recorded_at, hold_id, capability_id, grant_index, exposure, realized, unaccounted, invocation_count_after, exposed_after, realized_after, details, root, budget, position, account, lanes, owed, owed_after, tags, caps, authority)
            SELECT indexes[-r.commit_index], coalesce(r.event_id || indexes[r.ends_with], r.event_id), coalesce(indexes[greatest(-r.hold_index, 0)], r.hold_index), header.new_version, r.kind, r.allowed, r.recorded_at, r.hold_id, r.capability_id, r.grant_index, r.exposure, r.realized, r.unaccounted, r.invocation_count_after + shifts[4 * r.nth_grant + 1], r.exposed_after + shifts[4 * r.nth_grant + 2], r.realized_after + shifts[4 * r.nth_grant + 3], r.details, r.root, r.budget, r.position, r.account, r.lanes, r.owed, r.owed_after + shifts[4 * r.nth_grant + 4], r.tags, r.caps, r.authority
            FROM unnest(events::@schema@.budgetstore_call_events[]) AS r;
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