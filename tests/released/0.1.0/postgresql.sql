CREATE TABLE public.budgetstore_accounts (
    account text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL,
    capability_id text COLLATE pg_catalog."C",
    grant_index bigint,
    invocation_count bigint,
    exposed bigint,
    realized bigint,
    CONSTRAINT ck_budgetstore_accounts_amounts CHECK (((invocation_count >= 0) AND (exposed >= 0) AND (realized >= 0)))
);
CREATE TABLE public.budgetstore_budgets (
    budget_id text NOT NULL COLLATE pg_catalog."C",
    parent_id text COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    path text NOT NULL COLLATE pg_catalog."C",
    made_with text NOT NULL,
    deadline bigint,
    limits text NOT NULL,
    cancelled boolean NOT NULL
);
CREATE TABLE public.budgetstore_checkpoints (
    scope text NOT NULL COLLATE pg_catalog."C",
    resource text NOT NULL COLLATE pg_catalog."C",
    ends_at bigint NOT NULL,
    starts_at bigint NOT NULL,
    consumed bigint NOT NULL,
    unaccounted bigint NOT NULL,
    last_admitted_at bigint NOT NULL
);
CREATE TABLE public.budgetstore_counters (
    budget_id text NOT NULL COLLATE pg_catalog."C",
    resource text NOT NULL COLLATE pg_catalog."C",
    ends_at bigint NOT NULL,
    starts_at bigint NOT NULL,
    consumed bigint NOT NULL,
    reserved bigint NOT NULL,
    unaccounted bigint NOT NULL,
    per text DEFAULT 'lifetime'::text NOT NULL COLLATE pg_catalog."C",
    window_limit bigint,
    top_up bigint DEFAULT 0 NOT NULL,
    alerted text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    last_admitted_at bigint,
    CONSTRAINT ck_budgetstore_counters_amounts CHECK (((consumed >= 0) AND (reserved >= 0) AND (unaccounted >= 0)))
);
CREATE TABLE public.budgetstore_events (
    commit_index bigint NOT NULL,
    event_id text NOT NULL COLLATE pg_catalog."C",
    token bigint NOT NULL,
    kind text NOT NULL COLLATE pg_catalog."C",
    allowed boolean NOT NULL,
    recorded_at bigint NOT NULL,
    hold_id text COLLATE pg_catalog."C",
    capability_id text COLLATE pg_catalog."C",
    grant_index bigint,
    max_invocations bigint,
    max_cost_per_invocation bigint,
    max_total_cost bigint,
    exposure bigint,
    realized bigint,
    unaccounted bigint,
    invocation_count_after bigint,
    exposed_after bigint,
    realized_after bigint,
    invocation_state_before text NOT NULL COLLATE pg_catalog."C",
    invocation_state_after text NOT NULL COLLATE pg_catalog."C",
    monetary_state_before text NOT NULL COLLATE pg_catalog."C",
    monetary_state_after text NOT NULL COLLATE pg_catalog."C",
    authority_id text NOT NULL COLLATE pg_catalog."C",
    lease_id text NOT NULL COLLATE pg_catalog."C",
    epoch bigint NOT NULL,
    details text,
    root text COLLATE pg_catalog."C",
    budget text COLLATE pg_catalog."C",
    amounts text,
    "position" bigint
);
CREATE SEQUENCE public.budgetstore_events_commit_index_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.budgetstore_events_commit_index_seq OWNED BY public.budgetstore_events.commit_index;
CREATE TABLE public.budgetstore_fence (
    id bigint NOT NULL,
    revision bigint NOT NULL,
    oldest_writer bigint NOT NULL,
    generation bigint NOT NULL,
    owner_id text COLLATE pg_catalog."C",
    lease_id text COLLATE pg_catalog."C",
    epoch bigint NOT NULL,
    adoptable_through bigint NOT NULL,
    pruned boolean DEFAULT false NOT NULL,
    CONSTRAINT ck_budgetstore_fence_one_row CHECK ((id = 1))
);
CREATE TABLE public.budgetstore_holds (
    commit_index bigint NOT NULL,
    hold_id text NOT NULL COLLATE pg_catalog."C",
    request_id text NOT NULL COLLATE pg_catalog."C",
    capability_id text COLLATE pg_catalog."C",
    grant_index bigint,
    max_invocations bigint,
    max_total_cost bigint,
    authority_id text NOT NULL COLLATE pg_catalog."C",
    lease_id text NOT NULL COLLATE pg_catalog."C",
    epoch bigint NOT NULL,
    admitted_at bigint NOT NULL,
    attempts bigint NOT NULL,
    disposition text NOT NULL COLLATE pg_catalog."C",
    captured boolean NOT NULL,
    reaped boolean NOT NULL,
    slot text COLLATE pg_catalog."C",
    invocation_state text NOT NULL COLLATE pg_catalog."C",
    monetary_state text NOT NULL COLLATE pg_catalog."C",
    held bigint,
    realized bigint,
    unaccounted bigint,
    reserved_until bigint,
    closed_at bigint,
    root text COLLATE pg_catalog."C",
    budget text COLLATE pg_catalog."C",
    also_under text,
    amounts text,
    CONSTRAINT ck_budgetstore_holds_amounts CHECK (((held >= 0) AND (realized >= 0) AND (unaccounted >= 0)))
);
CREATE TABLE public.budgetstore_journal (
    id bigint NOT NULL,
    last_position bigint DEFAULT 0 NOT NULL,
    numbered_through bigint DEFAULT 0 NOT NULL,
    prunes bigint DEFAULT 0 NOT NULL,
    pruned_position bigint DEFAULT 0 NOT NULL,
    pruned_through bigint DEFAULT 0 NOT NULL,
    CONSTRAINT ck_budgetstore_journal_one_row CHECK ((id = 1))
);
CREATE TABLE public.budgetstore_pruned_ids (
    digest text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.budgetstore_version (
    version_num character varying(32) NOT NULL
);
ALTER TABLE ONLY public.budgetstore_events ALTER COLUMN commit_index SET DEFAULT nextval('public.budgetstore_events_commit_index_seq'::regclass);
INSERT INTO public.budgetstore_accounts VALUES
	('grant:once:0', 4257098786313336765, 'once', 0, 1, 0, 10),
	('grant:all-pruned:0', 6939562208438588500, 'all-pruned', 0, 1, 0, 2),
	('tree:idle', 7483357063067008744, NULL, NULL, NULL, NULL, NULL),
	('tree:a%3Ab%253A ''c'' "d" \ é日本#2', 7519588624591533934, NULL, NULL, NULL, NULL, NULL),
	('tree:moved', 7519588624591533934, NULL, NULL, NULL, NULL, NULL),
	('tree:acme', 4477666452323170096, NULL, NULL, NULL, NULL, NULL),
	('grant:search:0', 5908531325705156358, 'search', 0, 16, 95, 69),
	('grant:free:0', 312397631700236631, 'free', 0, 1, 0, 0),
	('grant:never:0', 8226019563922773843, 'never', 0, NULL, NULL, NULL),
	('grant:a%3Ab%253A ''c'' "d" \ é日本#2:7', 5951495871385686728, 'a:b%3A ''c'' "d" \ é日本#2', 7, 1, 0, 4611686018427387903);
INSERT INTO public.budgetstore_budgets VALUES
	('bded55e7ce1c08f27738f8c77ec971e3', NULL, 'acme', 'acme', '{"deadline": null, "limits": {"cost": {"day": {"alert_at": [], "amount": 300, "anchor": null, "tz": "America/New_York"}, "lifetime": {"alert_at": [], "amount": 5000, "anchor": null, "tz": "UTC"}, "month": {"alert_at": [1, 10], "amount": 1000, "anchor": "2025-01-31", "tz": "Asia/Tokyo"}}}, "timeout": null}', NULL, '{"cost": {"day": {"alert_at": [], "amount": 300, "anchor": null, "tz": "America/New_York"}, "lifetime": {"alert_at": [], "amount": 5000, "anchor": null, "tz": "UTC"}, "month": {"alert_at": [1, 10], "amount": 1000, "anchor": "2025-01-31", "tz": "Asia/Tokyo"}}}', false),
	('b7ab3446be4ef895d0c3deee77e8069e', 'bded55e7ce1c08f27738f8c77ec971e3', 'team', 'acme/team', '{"deadline": null, "limits": {"tokens": {"hour": {"alert_at": [], "amount": 90, "anchor": null, "tz": "UTC"}, "week": {"alert_at": [], "amount": 900, "anchor": "2025-01-01", "tz": "UTC"}}}, "timeout": null}', NULL, '{"tokens": {"hour": {"alert_at": [], "amount": 90, "anchor": null, "tz": "UTC"}, "week": {"alert_at": [], "amount": 900, "anchor": "2025-01-01", "tz": "UTC"}}}', false),
	('1b7657f69378b32048a5dfe7ed8aacdc', 'b7ab3446be4ef895d0c3deee77e8069e', 'a:b%3A ''c'' "d" \ é日本#2', 'acme/team/a:b%3A ''c'' "d" \ é日本#2', '{"deadline": null, "limits": {}, "timeout": null}', NULL, '{}', false),
	('01e1e815f1fb1408fb4b0624ae998950', NULL, 'a:b%3A ''c'' "d" \ é日本#2', 'a:b%3A ''c'' "d" \ é日本#2', '{"deadline": null, "limits": {"a:b%3A ''c'' \"d\" \\ \u00e9\u65e5\u672c#2": {"year": {"alert_at": [50], "amount": 100, "anchor": null, "tz": "UTC"}}, "cost": {"lifetime": {"alert_at": [], "amount": 400, "anchor": null, "tz": "UTC"}}}, "timeout": null}', NULL, '{"a:b%3A ''c'' \"d\" \\ \u00e9\u65e5\u672c#2": {"year": {"alert_at": [50], "amount": 100, "anchor": null, "tz": "UTC"}}, "cost": {"lifetime": {"alert_at": [], "amount": 400, "anchor": null, "tz": "UTC"}}}', false),
	('ea1c6cb9ebf393a342645d40f55c5215', NULL, 'moved', 'moved', '{"deadline": null, "limits": {"cost": {"month": {"alert_at": [], "amount": 100, "anchor": null, "tz": "UTC"}}, "gone": {"lifetime": {"alert_at": [], "amount": 1, "anchor": null, "tz": "UTC"}}}, "timeout": null}', NULL, '{"cost": {"month": {"alert_at": [], "amount": 100, "anchor": null, "tz": "Europe/Paris"}}}', false),
	('89bc711a37ac5b80d877b2e0ecbe5d9f', 'bded55e7ce1c08f27738f8c77ec971e3', 'ended', 'acme/ended', '{"deadline": 2057054400000000, "limits": {"cost": {"lifetime": {"alert_at": [], "amount": 5, "anchor": null, "tz": "UTC"}}}, "timeout": null}', 2057054400000000, '{"cost": {"lifetime": {"alert_at": [], "amount": 5, "anchor": null, "tz": "UTC"}}}', true),
	('492c6ff3750086895e39efc5d38fc4f1', NULL, 'idle', 'idle', '{"deadline": null, "limits": {}, "timeout": null}', NULL, '{}', false);
INSERT INTO public.budgetstore_checkpoints VALUES
	('grant:search:0', 'invocations', 253402300799999999, -62135596800000000, 1, 0, 1741003200000000),
	('grant:search:0', 'cost', 253402300799999999, -62135596800000000, 4, 0, 1741003200000000),
	('bded55e7ce1c08f27738f8c77ec971e3', 'cost', 1743346800000000, 1740668400000000, 11, 0, 1741003200000000),
	('bded55e7ce1c08f27738f8c77ec971e3', 'cost', 1741064400000000, 1740978000000000, 11, 0, 1741003200000000),
	('bded55e7ce1c08f27738f8c77ec971e3', 'cost', 253402300799999999, -62135596800000000, 11, 0, 1741003200000000),
	('b7ab3446be4ef895d0c3deee77e8069e', 'cost', 253402300799999999, -62135596800000000, 11, 0, 1741003200000000),
	('bded55e7ce1c08f27738f8c77ec971e3', 'invocations', 253402300799999999, -62135596800000000, 1, 0, 1741003200000000),
	('b7ab3446be4ef895d0c3deee77e8069e', 'invocations', 253402300799999999, -62135596800000000, 1, 0, 1741003200000000),
	('grant:all-pruned:0', 'invocations', 253402300799999999, -62135596800000000, 1, 0, 1741003200000000),
	('grant:all-pruned:0', 'cost', 253402300799999999, -62135596800000000, 2, 0, 1741003200000000),
	('grant:a%3Ab%253A ''c'' "d" \ é日本#2:7', 'invocations', 253402300799999999, -62135596800000000, 0, 0, -62135596800000000),
	('grant:a%3Ab%253A ''c'' "d" \ é日本#2:7', 'cost', 253402300799999999, -62135596800000000, 0, 0, -62135596800000000),
	('01e1e815f1fb1408fb4b0624ae998950', 'cost', 253402300799999999, -62135596800000000, 6, 0, 1741003200000000),
	('bded55e7ce1c08f27738f8c77ec971e3', 'tokens', 253402300799999999, -62135596800000000, 8, 0, 1741003200000000),
	('b7ab3446be4ef895d0c3deee77e8069e', 'tokens', 1741132800000000, 1740528000000000, 8, 0, 1741003200000000),
	('b7ab3446be4ef895d0c3deee77e8069e', 'tokens', 1741006800000000, 1741003200000000, 8, 0, 1741003200000000),
	('b7ab3446be4ef895d0c3deee77e8069e', 'tokens', 253402300799999999, -62135596800000000, 8, 0, 1741003200000000),
	('01e1e815f1fb1408fb4b0624ae998950', 'tokens', 253402300799999999, -62135596800000000, 8, 0, 1741003200000000),
	('01e1e815f1fb1408fb4b0624ae998950', 'a:b%3A ''c'' "d" \ é日本#2', 1767225600000000, 1735689600000000, 2, 3, 1741003200000000),
	('01e1e815f1fb1408fb4b0624ae998950', 'a:b%3A ''c'' "d" \ é日本#2', 253402300799999999, -62135596800000000, 2, 3, 1741003200000000);
INSERT INTO public.budgetstore_counters VALUES
	('ea1c6cb9ebf393a342645d40f55c5215', 'gone', 253402300799999999, -62135596800000000, 0, 0, 0, 'lifetime', NULL, 0, '', NULL),
	('bded55e7ce1c08f27738f8c77ec971e3', 'cost', 253402300799999999, -62135596800000000, 165, 31, 5, 'lifetime', NULL, 70, '', 1741694400000000),
	('bded55e7ce1c08f27738f8c77ec971e3', 'cost', 1743346800000000, 1740668400000000, 165, 31, 5, 'month', 1000, 50, '1,10', NULL),
	('b7ab3446be4ef895d0c3deee77e8069e', 'tokens', 1741006800000000, 1741003200000000, 8, 0, 0, 'hour', 90, 0, '', NULL),
	('b7ab3446be4ef895d0c3deee77e8069e', 'tokens', 1741132800000000, 1740528000000000, 8, 0, 0, 'week', 900, 0, '', NULL),
	('bded55e7ce1c08f27738f8c77ec971e3', 'invocations', 253402300799999999, -62135596800000000, 5, 0, 0, 'lifetime', NULL, 0, '', 1741694400000000),
	('bded55e7ce1c08f27738f8c77ec971e3', 'cost', 1741752000000000, 1741665600000000, 0, 31, 0, 'day', 300, 0, '', NULL),
	('b7ab3446be4ef895d0c3deee77e8069e', 'invocations', 253402300799999999, -62135596800000000, 4, 0, 0, 'lifetime', NULL, 0, '', 1741694400000000),
	('bded55e7ce1c08f27738f8c77ec971e3', 'cost', 1741064400000000, 1740978000000000, 11, 0, 0, 'day', 300, 0, '', NULL),
	('b7ab3446be4ef895d0c3deee77e8069e', 'cost', 253402300799999999, -62135596800000000, 163, 31, 2, 'lifetime', NULL, 0, '', 1741694400000000),
	('1b7657f69378b32048a5dfe7ed8aacdc', 'invocations', 253402300799999999, -62135596800000000, 1, 0, 0, 'lifetime', NULL, 0, '', 1741608000000000),
	('bded55e7ce1c08f27738f8c77ec971e3', 'tokens', 253402300799999999, -62135596800000000, 39, 20, 0, 'lifetime', NULL, 0, '', 1741694400000000),
	('b7ab3446be4ef895d0c3deee77e8069e', 'tokens', 253402300799999999, -62135596800000000, 39, 20, 0, 'lifetime', NULL, 0, '', 1741694400000000),
	('b7ab3446be4ef895d0c3deee77e8069e', 'tokens', 1741737600000000, 1741132800000000, 31, 20, 0, 'week', 900, 0, '', NULL),
	('b7ab3446be4ef895d0c3deee77e8069e', 'tokens', 1741698000000000, 1741694400000000, 0, 20, 0, 'hour', 90, 0, '', NULL),
	('01e1e815f1fb1408fb4b0624ae998950', 'cost', 253402300799999999, -62135596800000000, 126, 10, 0, 'lifetime', NULL, 0, '', 1741694400000000),
	('01e1e815f1fb1408fb4b0624ae998950', 'tokens', 253402300799999999, -62135596800000000, 38, 20, 0, 'lifetime', NULL, 0, '', 1741694400000000),
	('ea1c6cb9ebf393a342645d40f55c5215', 'cost', 253402300799999999, -62135596800000000, 110, 10, 0, 'lifetime', NULL, 0, '', 1741694400000000),
	('1b7657f69378b32048a5dfe7ed8aacdc', 'cost', 253402300799999999, -62135596800000000, 6, 0, 0, 'lifetime', NULL, 0, '', 1741608000000000),
	('bded55e7ce1c08f27738f8c77ec971e3', 'cost', 1741665600000000, 1741579200000000, 154, 0, 5, 'day', 300, 0, '', NULL),
	('b7ab3446be4ef895d0c3deee77e8069e', 'tokens', 1741611600000000, 1741608000000000, 31, 0, 0, 'hour', 90, 0, '', NULL),
	('01e1e815f1fb1408fb4b0624ae998950', 'a:b%3A ''c'' "d" \ é日本#2', 253402300799999999, -62135596800000000, 100, 0, 35, 'lifetime', NULL, 0, '', 1741608000000000),
	('01e1e815f1fb1408fb4b0624ae998950', 'a:b%3A ''c'' "d" \ é日本#2', 1767225600000000, 1735689600000000, 100, 0, 35, 'year', 100, 0, '50', NULL),
	('ea1c6cb9ebf393a342645d40f55c5215', 'cost', 1743465600000000, 1740787200000000, 110, 10, 0, 'month', NULL, 25, '', NULL),
	('ea1c6cb9ebf393a342645d40f55c5215', 'cost', 1743458400000000, 1740783600000000, 110, 10, 0, 'month', 100, 25, '', NULL),
	('ea1c6cb9ebf393a342645d40f55c5215', 'tokens', 253402300799999999, -62135596800000000, 0, 20, 0, 'lifetime', NULL, 0, '', 1741694400000000);
INSERT INTO public.budgetstore_events VALUES
	(1, 'budget:bded55e7ce1c08f27738f8c77ec971e3:create', 3603340656797804842, 'budget_created', true, 1741003200000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'absent', 'none', 'none', 'budgetstore', 'single-node', 1, '{"made_with":{"limits":{"cost":{"lifetime":{"amount":5000,"tz":"UTC","anchor":null,"alert_at":[]},"month":{"amount":1000,"tz":"Asia/Tokyo","anchor":"2025-01-31","alert_at":[1,10]},"day":{"amount":300,"tz":"America/New_York","anchor":null,"alert_at":[]}}},"deadline":null,"timeout":null},"deadline":null}', 'acme', 'acme', NULL, 1),
	(2, 'budget:b7ab3446be4ef895d0c3deee77e8069e:create', 2092079787321976029, 'budget_created', true, 1741003200000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'absent', 'none', 'none', 'budgetstore', 'single-node', 1, '{"made_with":{"limits":{"tokens":{"hour":{"amount":90,"tz":"UTC","anchor":null,"alert_at":[]},"week":{"amount":900,"tz":"UTC","anchor":"2025-01-01","alert_at":[]}}},"deadline":null,"timeout":null},"deadline":null}', 'acme', 'acme/team', NULL, 2),
	(3, 'budget:1b7657f69378b32048a5dfe7ed8aacdc:create', 5451460960752888974, 'budget_created', true, 1741003200000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'absent', 'none', 'none', 'budgetstore', 'single-node', 1, '{"made_with":{"limits":{},"deadline":null,"timeout":null},"deadline":null}', 'acme', 'acme/team/a:b%3A ''c'' "d" \ é日本#2', NULL, 3),
	(4, 'budget:01e1e815f1fb1408fb4b0624ae998950:create', 1796332422303497359, 'budget_created', true, 1741003200000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'absent', 'none', 'none', 'budgetstore', 'single-node', 1, '{"made_with":{"limits":{"a:b%3A ''c'' \"d\" \\ é日本#2":{"year":{"amount":100,"tz":"UTC","anchor":null,"alert_at":[50]}},"cost":{"lifetime":{"amount":400,"tz":"UTC","anchor":null,"alert_at":[]}}},"deadline":null,"timeout":null},"deadline":null}', 'a:b%3A ''c'' "d" \ é日本#2', 'a:b%3A ''c'' "d" \ é日本#2', NULL, 4),
	(15, 'threshold:bded55e7ce1c08f27738f8c77ec971e3:1740668400000000:1743346800000000:1:cost', 2075972219755108341, 'threshold', true, 1741003200000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'absent', 'none', 'none', 'budgetstore', 'single-node', 1, '{"resource":"cost","per":"month","starts_at":1740668400000000,"resets_at":1743346800000000,"percent":1,"limit":1000,"consumed":10}', 'acme', 'acme', NULL, 15),
	(20, 'budget-hold:paid:search:0:authorize', 1930919761884518905, 'authorize', true, 1741608000000000, 'budget-hold:paid:search:0', 'search', 0, 50, 20, 500, 20, 0, 0, 2, 20, 4, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team/a:b%3A ''c'' "d" \ é日本#2', NULL, 20),
	(21, 'budget-hold:paid:search:0:capture-invocation:20', 1930919761884518905, 'capture', true, 1741608000000000, 'budget-hold:paid:search:0', 'search', 0, NULL, NULL, NULL, 20, 0, 0, 2, 20, 4, 'authorized', 'captured', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team/a:b%3A ''c'' "d" \ é日本#2', NULL, 21),
	(22, 'budget-hold:paid:search:0:reconcile', 463074506897695403, 'reconcile', true, 1741608000000000, 'budget-hold:paid:search:0', 'search', 0, NULL, NULL, NULL, 20, 7, 0, 2, 0, 11, 'captured', 'captured', 'exposed', 'reconciled', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team/a:b%3A ''c'' "d" \ é日本#2', NULL, 22),
	(23, 'refund', 8818865210437392779, 'correction', true, 1741608000000000, 'budget-hold:paid:search:0', 'search', 0, NULL, NULL, NULL, 7, 6, 0, 2, 0, 10, 'captured', 'captured', 'reconciled', 'reconciled', 'budgetstore', 'single-node', 1, '{"cause":"refund","reason":"a:b%3A ''c'' \"d\" \\ é日本#2","actual":{"cost":6}}', 'acme', 'acme/team/a:b%3A ''c'' "d" \ é日本#2', NULL, 23),
	(24, 'budget-hold:stepwise:search:0:authorize', 6101524151795301716, 'authorize', true, 1741608000000000, 'budget-hold:stepwise:search:0', 'search', 0, 50, 20, 500, 20, 0, 0, 3, 20, 10, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 24),
	(25, 'cheaper', 7938911628872312165, 'release', true, 1741608000000000, 'budget-hold:stepwise:search:0', 'search', 0, NULL, NULL, NULL, 5, 0, 0, 3, 15, 10, 'authorized', 'authorized', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 25),
	(26, 'budget-hold:stepwise:search:0:capture-invocation:24', 6958403290179371382, 'capture', true, 1741608000000000, 'budget-hold:stepwise:search:0', 'search', 0, NULL, NULL, NULL, 15, 0, 0, 3, 15, 10, 'authorized', 'captured', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 26),
	(27, 'budget-hold:stepwise:search:0:reconcile', 1802104354336542445, 'reconcile', true, 1741608000000000, 'budget-hold:stepwise:search:0', 'search', 0, NULL, NULL, NULL, 15, 9, 0, 3, 0, 19, 'captured', 'captured', 'exposed', 'reconciled', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 27),
	(28, 'budget-hold:released:search:0:authorize', 4624714243277045117, 'authorize', true, 1741608000000000, 'budget-hold:released:search:0', 'search', 0, 50, 20, 500, 20, 0, 0, 4, 20, 19, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 28),
	(29, 'all-of-it', 5942967210551049623, 'release', true, 1741608000000000, 'budget-hold:released:search:0', 'search', 0, NULL, NULL, NULL, 20, 0, 0, 4, 0, 19, 'authorized', 'authorized', 'exposed', 'released', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 29),
	(30, 'budget-hold:reversed:search:0:authorize', 4904783886372056456, 'authorize', true, 1741608000000000, 'budget-hold:reversed:search:0', 'search', 0, 50, 20, 500, 20, 0, 0, 5, 20, 19, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 30),
	(31, 'budget-hold:reversed:search:0:authorize:rollback:30', 6994397794352497020, 'reverse', true, 1741608000000000, 'budget-hold:reversed:search:0', 'search', 0, NULL, NULL, NULL, 20, 0, 0, 4, 0, 19, 'authorized', 'reversed', 'exposed', 'reversed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 31),
	(32, 'budget-hold:cancelled:search:0:authorize', 1829813570586707195, 'authorize', true, 1741608000000000, 'budget-hold:cancelled:search:0', 'search', 0, 50, 20, 500, 20, 0, 0, 5, 20, 19, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 32),
	(33, 'budget-hold:cancelled:search:0:capture-invocation:32', 1829813570586707195, 'capture', true, 1741608000000000, 'budget-hold:cancelled:search:0', 'search', 0, NULL, NULL, NULL, 20, 0, 0, 5, 20, 19, 'authorized', 'captured', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 33),
	(34, 'budget-hold:cancelled:search:0:authorize:rollback:32', 6039735680642053673, 'cancel_before_dispatch', true, 1741608000000000, 'budget-hold:cancelled:search:0', 'search', 0, NULL, NULL, NULL, 20, 0, 0, 4, 0, 19, 'captured', 'reversed', 'exposed', 'reversed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 34),
	(35, 'budget-hold:retried:search:0:authorize', 6985300616751934799, 'authorize', true, 1741608000000000, 'budget-hold:retried:search:0', 'search', 0, 50, 20, 500, 20, 0, 0, 5, 20, 19, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 35),
	(36, 'budget-hold:retried:search:0:capture-invocation:35', 6985300616751934799, 'capture', true, 1741608000000000, 'budget-hold:retried:search:0', 'search', 0, NULL, NULL, NULL, 20, 0, 0, 5, 20, 19, 'authorized', 'captured', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 36),
	(37, 'budget-hold:retried:search:0:authorize:rollback:35', 1350987333708897093, 'cancel_before_dispatch', true, 1741608000000000, 'budget-hold:retried:search:0', 'search', 0, NULL, NULL, NULL, 20, 0, 0, 4, 0, 19, 'captured', 'reversed', 'exposed', 'reversed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 37),
	(38, 'budget-hold:retried:search:0#2:authorize', 7127939069223378132, 'authorize', true, 1741608000000000, 'budget-hold:retried:search:0#2', 'search', 0, 50, 20, 500, 20, 0, 0, 5, 20, 19, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 38),
	(39, 'budget-hold:retried:search:0#2:capture-invocation:38', 7127939069223378132, 'capture', true, 1741608000000000, 'budget-hold:retried:search:0#2', 'search', 0, NULL, NULL, NULL, 20, 0, 0, 5, 20, 19, 'authorized', 'captured', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 39),
	(40, 'budget-hold:retried:search:0#2:reconcile', 3100807014463742355, 'reconcile', true, 1741608000000000, 'budget-hold:retried:search:0#2', 'search', 0, NULL, NULL, NULL, 20, 3, 0, 5, 0, 22, 'captured', 'captured', 'exposed', 'reconciled', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 40),
	(41, 'budget-hold:nothing:free:0:authorize', 312397631700236631, 'authorize', true, 1741608000000000, 'budget-hold:nothing:free:0', 'free', 0, NULL, NULL, NULL, 0, 0, 0, 1, 0, 0, 'absent', 'authorized', 'none', 'none', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 41),
	(42, 'budget-hold:nothing:free:0:capture-invocation:41', 312397631700236631, 'capture', true, 1741608000000000, 'budget-hold:nothing:free:0', 'free', 0, NULL, NULL, NULL, 0, 0, 0, 1, 0, 0, 'authorized', 'captured', 'none', 'none', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 42),
	(43, 'budget-hold:overage:search:0:authorize', 5560977297354792599, 'authorize', true, 1741608000000000, 'budget-hold:overage:search:0', 'search', 0, 50, 20, 500, 2, 0, 0, 6, 2, 22, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme', NULL, 43),
	(44, 'budget-hold:overage:search:0:capture-invocation:43', 5560977297354792599, 'capture', true, 1741608000000000, 'budget-hold:overage:search:0', 'search', 0, NULL, NULL, NULL, 2, 0, 0, 6, 2, 22, 'authorized', 'captured', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme', NULL, 44),
	(45, 'budget-hold:overage:search:0:reconcile', 8664144735518280819, 'reconcile', true, 1741608000000000, 'budget-hold:overage:search:0', 'search', 0, NULL, NULL, NULL, 2, 2, 3, 6, 0, 24, 'captured', 'captured', 'exposed', 'reconciled', 'budgetstore', 'single-node', 1, '{"overage":"raise"}', 'acme', 'acme', NULL, 45),
	(46, 'budget-hold:charged-overage:search:0:authorize', 8652393662703142945, 'authorize', true, 1741608000000000, 'budget-hold:charged-overage:search:0', 'search', 0, 50, 20, 500, 2, 0, 0, 7, 2, 24, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 46),
	(47, 'budget-hold:charged-overage:search:0:capture-invocation:46', 8652393662703142945, 'capture', true, 1741608000000000, 'budget-hold:charged-overage:search:0', 'search', 0, NULL, NULL, NULL, 2, 0, 0, 7, 2, 24, 'authorized', 'captured', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 47),
	(48, 'budget-hold:charged-overage:search:0:reconcile', 8167658574464842126, 'reconcile', true, 1741608000000000, 'budget-hold:charged-overage:search:0', 'search', 0, NULL, NULL, NULL, 2, 5, 0, 7, 0, 29, 'captured', 'captured', 'exposed', 'reconciled', 'budgetstore', 'single-node', 1, '{"overage":"charge"}', NULL, NULL, NULL, 48),
	(49, 'budget-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:7:authorize', 6764312652380142123, 'authorize', true, 1741608000000000, 'budget-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:7', 'a:b%3A ''c'' "d" \ é日本#2', 7, NULL, NULL, 9223372036854775807, 4611686018427387904, 0, 0, 1, 4611686018427387904, 0, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 49),
	(50, 'budget-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:7:capture-invocation:49', 6764312652380142123, 'capture', true, 1741608000000000, 'budget-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:7', 'a:b%3A ''c'' "d" \ é日本#2', 7, NULL, NULL, NULL, 4611686018427387904, 0, 0, 1, 4611686018427387904, 0, 'authorized', 'captured', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 50),
	(51, 'budget-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:7:reconcile', 4799589926204140140, 'reconcile', true, 1741608000000000, 'budget-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:7', 'a:b%3A ''c'' "d" \ é日本#2', 7, NULL, NULL, NULL, 4611686018427387904, 4611686018427387903, 0, 1, 0, 4611686018427387903, 'captured', 'captured', 'exposed', 'reconciled', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 51),
	(52, 'budget-hold:refused:search:0:authorize', 1613321715492832433, 'authorize', false, 1741608000000000, 'budget-hold:refused:search:0', 'search', 0, 50, 20, 500, 21, 0, 0, 7, 0, 29, 'absent', 'denied', 'none', 'none', 'budgetstore', 'single-node', 1, '{"denial":{"scope":"search","resource":"cost_per_invocation","requested":21,"limit":20,"consumed":0,"reserved":0,"remaining":20,"resets_at":null}}', NULL, NULL, NULL, 52),
	(53, 'budget-hold:refused:never:0:authorize', 8226019563922773843, 'authorize', false, 1741608000000000, 'budget-hold:refused:never:0', 'never', 0, 0, NULL, NULL, 0, 0, 0, NULL, NULL, NULL, 'absent', 'denied', 'none', 'none', 'budgetstore', 'single-node', 1, '{"denial":{"scope":"never","resource":"invocations","requested":1,"limit":0,"consumed":0,"reserved":0,"remaining":0,"resets_at":null}}', NULL, NULL, NULL, 53),
	(54, 'budget-hold:refused-by-tree:a%3Ab%253A ''c'' "d" \ é日本#2:7:authorize', 5951495871385686728, 'authorize', false, 1741608000000000, 'budget-hold:refused-by-tree:a%3Ab%253A ''c'' "d" \ é日本#2:7', 'a:b%3A ''c'' "d" \ é日本#2', 7, NULL, NULL, 9223372036854775807, 401, 0, 0, 1, 0, 4611686018427387903, 'absent', 'denied', 'none', 'none', 'budgetstore', 'single-node', 1, '{"denial":{"scope":"a:b%3A ''c'' \"d\" \\ é日本#2","resource":"cost","requested":401,"limit":400,"consumed":6,"reserved":0,"remaining":394,"resets_at":null}}', 'a:b%3A ''c'' "d" \ é日本#2', 'a:b%3A ''c'' "d" \ é日本#2', NULL, 54),
	(55, 'tree-hold:used:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize', 8335974097472360330, 'consume', true, 1741608000000000, 'tree-hold:used:acme:b7ab3446be4ef895d0c3deee77e8069e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'captured', 'none', 'reconciled', 'budgetstore', 'single-node', 1, '{"also":["a:b%3A ''c'' \"d\" \\ é日本#2"]}', 'acme', 'acme/team', '{"held":{"cost":120,"tokens":30,"zero":0},"realized":{"cost":120,"tokens":30},"unaccounted":{}}', 55),
	(56, 'threshold:bded55e7ce1c08f27738f8c77ec971e3:1740668400000000:1743346800000000:10:cost', 8335974097472360330, 'threshold', true, 1741608000000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'absent', 'none', 'none', 'budgetstore', 'single-node', 1, '{"resource":"cost","per":"month","starts_at":1740668400000000,"resets_at":1743346800000000,"percent":10,"limit":1000,"consumed":139}', 'acme', 'acme', NULL, 56),
	(57, 'tree-hold:budgetstore-661ea726166585e5ca1e823f78409864:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize', 3946985266842426807, 'consume', true, 1741608000000000, 'tree-hold:budgetstore-661ea726166585e5ca1e823f78409864:acme:b7ab3446be4ef895d0c3deee77e8069e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'captured', 'none', 'reconciled', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team', '{"held":{"tokens":1},"realized":{"tokens":1},"unaccounted":{}}', 57),
	(58, 'tree-hold:refused:acme:b7ab3446be4ef895d0c3deee77e8069e:refused:58', 6831971427946627327, 'consume', false, 1741608000000000, 'tree-hold:refused:acme:b7ab3446be4ef895d0c3deee77e8069e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'denied', 'none', 'none', 'budgetstore', 'single-node', 1, '{"also":["a:b%3A ''c'' \"d\" \\ é日本#2"],"denial":{"scope":"acme/team","resource":"tokens","requested":91,"limit":90,"consumed":31,"reserved":0,"remaining":59,"resets_at":1741611600000000}}', 'acme', 'acme/team', '{"held":{"tokens":91},"realized":{},"unaccounted":{}}', 58),
	(59, 'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize', 3787000935788996021, 'authorize', true, 1741608000000000, 'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team', '{"held":{"cost":1},"realized":{},"unaccounted":{}}', 59),
	(60, 'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize:rollback:59', 6815337704173020343, 'release', true, 1741608000000000, 'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'authorized', 'authorized', 'exposed', 'released', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team', '{"held":{"cost":1},"realized":{},"unaccounted":{}}', 60),
	(61, 'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#2:authorize', 2821556526638895518, 'authorize', true, 1741608000000000, 'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#2', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team', '{"held":{"cost":1},"realized":{},"unaccounted":{}}', 61),
	(62, 'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#2:authorize:rollback:61', 6197156031998344965, 'release', true, 1741608000000000, 'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#2', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'authorized', 'authorized', 'exposed', 'released', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team', '{"held":{"cost":1},"realized":{},"unaccounted":{}}', 62),
	(63, 'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#3:authorize', 2061788228376133187, 'authorize', true, 1741608000000000, 'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#3', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team', '{"held":{"cost":2,"tokens":5},"realized":{},"unaccounted":{}}', 63),
	(64, 'more', 4098370245010257494, 'grow', true, 1741608000000000, 'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#3', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'authorized', 'authorized', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team', '{"held":{"cost":1},"realized":{},"unaccounted":{}}', 64),
	(65, 'too-much-more', 3777452182268524379, 'grow', false, 1741608000000000, 'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#3', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'authorized', 'authorized', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, '{"denial":{"scope":"acme/team","resource":"tokens","requested":1000,"limit":900,"consumed":31,"reserved":5,"remaining":864,"resets_at":1741737600000000}}', 'acme', 'acme/team', '{"held":{"tokens":1000},"realized":{},"unaccounted":{}}', 65),
	(66, 'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#3:capture-invocation:63', 6468582256674825774, 'capture', true, 1741608000000000, 'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#3', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'authorized', 'captured', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team', '{"held":{"cost":3,"tokens":5},"realized":{},"unaccounted":{}}', 66),
	(67, 'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#3:reconcile', 6468582256674825774, 'reconcile', true, 1741608000000000, 'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#3', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'captured', 'captured', 'exposed', 'reconciled', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team', '{"held":{"cost":3,"tokens":5},"realized":{"cost":3},"unaccounted":{}}', 67),
	(68, 'tree-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:01e1e815f1fb1408fb4b0624ae998950:authorize', 5120090427874913857, 'authorize', true, 1741608000000000, 'tree-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:01e1e815f1fb1408fb4b0624ae998950', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, NULL, 'a:b%3A ''c'' "d" \ é日本#2', 'a:b%3A ''c'' "d" \ é日本#2', '{"held":{"a:b%3A ''c'' \"d\" \\ é日本#2":10},"realized":{},"unaccounted":{}}', 68),
	(69, 'tree-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:01e1e815f1fb1408fb4b0624ae998950:capture-invocation:68', 5120090427874913857, 'capture', true, 1741608000000000, 'tree-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:01e1e815f1fb1408fb4b0624ae998950', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'authorized', 'captured', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, NULL, 'a:b%3A ''c'' "d" \ é日本#2', 'a:b%3A ''c'' "d" \ é日本#2', '{"held":{"a:b%3A ''c'' \"d\" \\ é日本#2":10},"realized":{},"unaccounted":{}}', 69),
	(70, 'tree-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:01e1e815f1fb1408fb4b0624ae998950:reconcile', 6874648350771250000, 'reconcile', true, 1741608000000000, 'tree-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:01e1e815f1fb1408fb4b0624ae998950', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'captured', 'captured', 'exposed', 'reconciled', 'budgetstore', 'single-node', 1, '{"overage":"charge"}', 'a:b%3A ''c'' "d" \ é日本#2', 'a:b%3A ''c'' "d" \ é日本#2', '{"held":{"a:b%3A ''c'' \"d\" \\ é日本#2":10},"realized":{"a:b%3A ''c'' \"d\" \\ é日本#2":98},"unaccounted":{"a:b%3A ''c'' \"d\" \\ é日本#2":32}}', 70),
	(71, 'threshold:01e1e815f1fb1408fb4b0624ae998950:1735689600000000:1767225600000000:50:a:b%3A ''c'' "d" \ é日本#2', 6874648350771250000, 'threshold', true, 1741608000000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'absent', 'none', 'none', 'budgetstore', 'single-node', 1, '{"resource":"a:b%3A ''c'' \"d\" \\ é日本#2","per":"year","starts_at":1735689600000000,"resets_at":1767225600000000,"percent":50,"limit":100,"consumed":100}', 'a:b%3A ''c'' "d" \ é日本#2', 'a:b%3A ''c'' "d" \ é日本#2', NULL, 71),
	(72, 'tree-hold:overage:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize', 3264331273231744148, 'authorize', true, 1741608000000000, 'tree-hold:overage:acme:b7ab3446be4ef895d0c3deee77e8069e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team', '{"held":{"cost":2},"realized":{},"unaccounted":{}}', 72),
	(73, 'tree-hold:overage:acme:b7ab3446be4ef895d0c3deee77e8069e:capture-invocation:72', 3264331273231744148, 'capture', true, 1741608000000000, 'tree-hold:overage:acme:b7ab3446be4ef895d0c3deee77e8069e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'authorized', 'captured', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team', '{"held":{"cost":2},"realized":{},"unaccounted":{}}', 73),
	(74, 'tree-hold:overage:acme:b7ab3446be4ef895d0c3deee77e8069e:reconcile', 1727856180833816860, 'reconcile', true, 1741608000000000, 'tree-hold:overage:acme:b7ab3446be4ef895d0c3deee77e8069e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'captured', 'captured', 'exposed', 'reconciled', 'budgetstore', 'single-node', 1, '{"overage":"raise"}', 'acme', 'acme/team', '{"held":{"cost":2},"realized":{"cost":2},"unaccounted":{"cost":2}}', 74),
	(75, 'tree-hold:unknown:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize', 6226601994034245644, 'authorize', true, 1741608000000000, 'tree-hold:unknown:acme:b7ab3446be4ef895d0c3deee77e8069e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team', '{"held":{"cost":2},"realized":{},"unaccounted":{}}', 75),
	(76, 'tree-hold:unknown:acme:b7ab3446be4ef895d0c3deee77e8069e:capture-invocation:75', 6226601994034245644, 'capture', true, 1741608000000000, 'tree-hold:unknown:acme:b7ab3446be4ef895d0c3deee77e8069e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'authorized', 'captured', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team', '{"held":{"cost":2},"realized":{},"unaccounted":{}}', 76),
	(77, 'tree-hold:unknown:acme:b7ab3446be4ef895d0c3deee77e8069e:reconcile', 8417440143332267693, 'reconcile', true, 1741608000000000, 'tree-hold:unknown:acme:b7ab3446be4ef895d0c3deee77e8069e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'captured', 'captured', 'exposed', 'reconciled', 'budgetstore', 'single-node', 1, '{"fault":"unknown_resource","resource":"other","actual":{"cost":1,"other":3}}', 'acme', 'acme/team', '{"held":{"cost":2},"realized":{"cost":2},"unaccounted":{}}', 77),
	(78, 'tree-hold:refunded:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize', 3414069486491299651, 'consume', true, 1741608000000000, 'tree-hold:refunded:acme:b7ab3446be4ef895d0c3deee77e8069e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'captured', 'none', 'reconciled', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team', '{"held":{"cost":9},"realized":{"cost":9},"unaccounted":{}}', 78),
	(79, 'tree-refund', 9080246609541301836, 'correction', true, 1741608000000000, 'tree-hold:refunded:acme:b7ab3446be4ef895d0c3deee77e8069e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'captured', 'captured', 'reconciled', 'reconciled', 'budgetstore', 'single-node', 1, '{"cause":"refund","reason":"goodwill","actual":{"cost":4}}', 'acme', 'acme/team', '{"held":{"cost":9},"realized":{"cost":4},"unaccounted":{}}', 79),
	(80, 'budget-hold:reaped:search:0:authorize', 9044541994047900809, 'authorize', true, 1741608000000000, 'budget-hold:reaped:search:0', 'search', 0, 50, 20, 500, 20, 0, 0, 8, 20, 29, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, '{"until":1741608001000000}', NULL, NULL, NULL, 80),
	(81, 'budget-hold:reaped:search:0:capture-invocation:80', 9044541994047900809, 'capture', true, 1741608000000000, 'budget-hold:reaped:search:0', 'search', 0, NULL, NULL, NULL, 20, 0, 0, 8, 20, 29, 'authorized', 'captured', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 81),
	(82, 'budget-hold:late:search:0:authorize', 8866913343260862469, 'authorize', true, 1741608000000000, 'budget-hold:late:search:0', 'search', 0, 50, 20, 500, 20, 0, 0, 9, 40, 29, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, '{"until":1741608001000000}', 'acme', 'acme/team', NULL, 82),
	(83, 'budget-hold:late:search:0:capture-invocation:82', 8866913343260862469, 'capture', true, 1741608000000000, 'budget-hold:late:search:0', 'search', 0, NULL, NULL, NULL, 20, 0, 0, 9, 40, 29, 'authorized', 'captured', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team', NULL, 83),
	(84, 'budget-hold:late-release:search:0:authorize', 9142124452861425012, 'authorize', true, 1741608000000000, 'budget-hold:late-release:search:0', 'search', 0, 50, 20, 500, 20, 0, 0, 10, 60, 29, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, '{"until":1741608001000000}', NULL, NULL, NULL, 84),
	(85, 'budget-hold:late-release:search:0:capture-invocation:84', 9142124452861425012, 'capture', true, 1741608000000000, 'budget-hold:late-release:search:0', 'search', 0, NULL, NULL, NULL, 20, 0, 0, 10, 60, 29, 'authorized', 'captured', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 85),
	(86, 'tree-hold:reaped:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize', 5780714496662697583, 'authorize', true, 1741608000000000, 'tree-hold:reaped:acme:b7ab3446be4ef895d0c3deee77e8069e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, '{"until":1741608001000000}', 'acme', 'acme/team', '{"held":{"cost":4},"realized":{},"unaccounted":{}}', 86),
	(87, 'tree-hold:reaped:acme:b7ab3446be4ef895d0c3deee77e8069e:capture-invocation:86', 5780714496662697583, 'capture', true, 1741608000000000, 'tree-hold:reaped:acme:b7ab3446be4ef895d0c3deee77e8069e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'authorized', 'captured', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team', '{"held":{"cost":4},"realized":{},"unaccounted":{}}', 87),
	(88, 'tree-hold:reaped-unused:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize', 5659687509446267966, 'authorize', true, 1741608000000000, 'tree-hold:reaped-unused:acme:b7ab3446be4ef895d0c3deee77e8069e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, '{"until":1741608001000000}', 'acme', 'acme/team', '{"held":{"cost":4},"realized":{},"unaccounted":{}}', 88),
	(89, 'tree-hold:late:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize', 8281912202844075095, 'authorize', true, 1741608000000000, 'tree-hold:late:acme:b7ab3446be4ef895d0c3deee77e8069e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, '{"until":1741608001000000}', 'acme', 'acme/team', '{"held":{"cost":4},"realized":{},"unaccounted":{}}', 89),
	(90, 'budget-hold:orphan:search:0:authorize', 8620159526145625951, 'authorize', true, 1741608000000000, 'budget-hold:orphan:search:0', 'search', 0, 50, 20, 500, 20, 0, 0, 11, 80, 29, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 90),
	(91, 'budget-hold:known-orphan:search:0:authorize', 6412466569017088164, 'authorize', true, 1741608000000000, 'budget-hold:known-orphan:search:0', 'search', 0, 50, 20, 500, 20, 0, 0, 12, 100, 29, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 91),
	(92, 'budget-hold:known-orphan:search:0:capture-invocation:91', 6412466569017088164, 'capture', true, 1741608000000000, 'budget-hold:known-orphan:search:0', 'search', 0, NULL, NULL, NULL, 20, 0, 0, 12, 100, 29, 'authorized', 'captured', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 92),
	(93, 'budget-hold:displaced:once:0:authorize', 5325752615238287401, 'authorize', true, 1741608000000000, 'budget-hold:displaced:once:0', 'once', 0, 1, NULL, 10, 10, 0, 0, 1, 10, 0, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 93),
	(94, 'budget-hold:reaped:search:0:reap:reconcile', 4600198202383234997, 'reconcile', true, 1741611600000000, 'budget-hold:reaped:search:0', 'search', 0, NULL, NULL, NULL, 20, 20, 0, 12, 80, 49, 'captured', 'captured', 'exposed', 'reconciled', 'budgetstore', 'single-node', 1, '{"reaper":"expired"}', NULL, NULL, NULL, 94),
	(95, 'budget-hold:late-release:search:0:reap:reconcile', 4600198202383234997, 'reconcile', true, 1741611600000000, 'budget-hold:late-release:search:0', 'search', 0, NULL, NULL, NULL, 20, 20, 0, 12, 60, 69, 'captured', 'captured', 'exposed', 'reconciled', 'budgetstore', 'single-node', 1, '{"reaper":"expired"}', NULL, NULL, NULL, 95),
	(96, 'budget-hold:late:search:0:reap:reconcile', 3770198886540724615, 'reconcile', true, 1741611600000000, 'budget-hold:late:search:0', 'search', 0, NULL, NULL, NULL, 20, 20, 0, 12, 40, 89, 'captured', 'captured', 'exposed', 'reconciled', 'budgetstore', 'single-node', 1, '{"reaper":"expired"}', 'acme', 'acme/team', NULL, 96),
	(97, 'tree-hold:reaped:acme:b7ab3446be4ef895d0c3deee77e8069e:reap:reconcile', 4682956793350055636, 'reconcile', true, 1741611600000000, 'tree-hold:reaped:acme:b7ab3446be4ef895d0c3deee77e8069e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'captured', 'captured', 'exposed', 'reconciled', 'budgetstore', 'single-node', 1, '{"reaper":"expired"}', 'acme', 'acme/team', '{"held":{"cost":4},"realized":{"cost":4},"unaccounted":{}}', 97),
	(98, 'tree-hold:reaped-unused:acme:b7ab3446be4ef895d0c3deee77e8069e:reap:release', 4682956793350055636, 'release', true, 1741611600000000, 'tree-hold:reaped-unused:acme:b7ab3446be4ef895d0c3deee77e8069e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'authorized', 'authorized', 'exposed', 'released', 'budgetstore', 'single-node', 1, '{"reaper":"expired"}', 'acme', 'acme/team', '{"held":{"cost":4},"realized":{},"unaccounted":{}}', 98),
	(99, 'tree-hold:late:acme:b7ab3446be4ef895d0c3deee77e8069e:reap:release', 4682956793350055636, 'release', true, 1741611600000000, 'tree-hold:late:acme:b7ab3446be4ef895d0c3deee77e8069e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'authorized', 'authorized', 'exposed', 'released', 'budgetstore', 'single-node', 1, '{"reaper":"expired"}', 'acme', 'acme/team', '{"held":{"cost":4},"realized":{},"unaccounted":{}}', 99),
	(100, 'budget-hold:orphan:search:0:reap:reverse', 6477975433013490645, 'reverse', true, 1741611600000000, 'budget-hold:orphan:search:0', 'search', 0, NULL, NULL, NULL, 20, 0, 0, 11, 20, 89, 'authorized', 'reversed', 'exposed', 'reversed', 'budgetstore', 'single-node', 1, '{"reaper":"orphaned"}', NULL, NULL, NULL, 100),
	(101, 'budget-hold:known-orphan:search:0:reap:reconcile', 6477975433013490645, 'reconcile', true, 1741611600000000, 'budget-hold:known-orphan:search:0', 'search', 0, NULL, NULL, NULL, 20, 11, 0, 11, 0, 100, 'captured', 'captured', 'exposed', 'reconciled', 'budgetstore', 'single-node', 1, '{"reaper":"orphaned"}', NULL, NULL, NULL, 101),
	(102, 'budget-hold:displaced:once:0:reap:reverse', 6658377398889051869, 'reverse', true, 1741611600000000, 'budget-hold:displaced:once:0', 'once', 0, NULL, NULL, NULL, 10, 0, 0, 0, 0, 0, 'authorized', 'reversed', 'exposed', 'reversed', 'budgetstore', 'single-node', 1, '{"reaper":"orphaned"}', NULL, NULL, NULL, 102),
	(103, 'budget-hold:late:search:0:reconcile', 5900621330311962102, 'correction', true, 1741611600000000, 'budget-hold:late:search:0', 'search', 0, NULL, NULL, NULL, 20, 8, 0, 11, 0, 88, 'captured', 'captured', 'reconciled', 'reconciled', 'budgetstore', 'single-node', 1, '{"cause":"late_figure"}', 'acme', 'acme/team', NULL, 103),
	(104, 'budget-hold:late-release:search:0:authorize:rollback:84', 732584494530616807, 'correction', true, 1741611600000000, 'budget-hold:late-release:search:0', 'search', 0, NULL, NULL, NULL, 20, 0, 0, 10, 0, 68, 'captured', 'captured', 'reconciled', 'reconciled', 'budgetstore', 'single-node', 1, '{"cause":"late_release"}', NULL, NULL, NULL, 104),
	(105, 'tree-hold:late:acme:b7ab3446be4ef895d0c3deee77e8069e:reconcile', 1178639988867151095, 'correction', true, 1741611600000000, 'tree-hold:late:acme:b7ab3446be4ef895d0c3deee77e8069e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'authorized', 'authorized', 'released', 'released', 'budgetstore', 'single-node', 1, '{"cause":"late_figure"}', 'acme', 'acme/team', '{"held":{},"realized":{"cost":3},"unaccounted":{}}', 105),
	(106, 'budget-hold:successor:once:0:authorize', 7730600758689221642, 'authorize', true, 1741611600000000, 'budget-hold:successor:once:0', 'once', 0, 1, NULL, 10, 8, 0, 0, 1, 8, 0, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 106),
	(107, 'budget-hold:successor:once:0:capture-invocation:106', 7730600758689221642, 'capture', true, 1741611600000000, 'budget-hold:successor:once:0', 'once', 0, NULL, NULL, NULL, 8, 0, 0, 1, 8, 0, 'authorized', 'captured', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 107),
	(108, 'budget-hold:successor:once:0:reconcile', 4555692101681749062, 'reconcile', true, 1741611600000000, 'budget-hold:successor:once:0', 'once', 0, NULL, NULL, NULL, 8, 8, 0, 1, 0, 8, 'captured', 'captured', 'exposed', 'reconciled', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, 108),
	(109, 'budget-hold:displaced:once:0:reconcile', 4257098786313336765, 'correction', true, 1741611600000000, 'budget-hold:displaced:once:0', 'once', 0, NULL, NULL, NULL, 0, 2, 4, 1, 0, 10, 'reversed', 'reversed', 'reversed', 'reversed', 'budgetstore', 'single-node', 1, '{"cause":"late_figure","slot":"unaccounted"}', NULL, NULL, NULL, 109),
	(110, 'budget:bded55e7ce1c08f27738f8c77ec971e3:top-up:boost', 6026333300577907830, 'top_up', true, 1741694400000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'absent', 'none', 'none', 'budgetstore', 'single-node', 1, '{"resource":"cost","per":"month","starts_at":1740668400000000,"resets_at":1743346800000000,"amount":50}', 'acme', 'acme', NULL, NULL),
	(111, 'budget:bded55e7ce1c08f27738f8c77ec971e3:top-up:prepaid', 1585705217079187358, 'top_up', true, 1741694400000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'absent', 'none', 'none', 'budgetstore', 'single-node', 1, '{"resource":"cost","per":"lifetime","starts_at":null,"resets_at":null,"amount":70}', 'acme', 'acme', NULL, NULL),
	(112, 'budget:ea1c6cb9ebf393a342645d40f55c5215:create', 6292780565137882604, 'budget_created', true, 1741694400000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'absent', 'none', 'none', 'budgetstore', 'single-node', 1, '{"made_with":{"limits":{"cost":{"month":{"amount":100,"tz":"UTC","anchor":null,"alert_at":[]}},"gone":{"lifetime":{"amount":1,"tz":"UTC","anchor":null,"alert_at":[]}}},"deadline":null,"timeout":null},"deadline":null}', 'moved', 'moved', NULL, NULL),
	(113, 'budget:ea1c6cb9ebf393a342645d40f55c5215:top-up:carried', 2155980645234645232, 'top_up', true, 1741694400000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'absent', 'none', 'none', 'budgetstore', 'single-node', 1, '{"resource":"cost","per":"month","starts_at":1740787200000000,"resets_at":1743465600000000,"amount":25}', 'moved', 'moved', NULL, NULL),
	(114, 'tree-hold:used:moved:ea1c6cb9ebf393a342645d40f55c5215:authorize', 8628238829750476973, 'consume', true, 1741694400000000, 'tree-hold:used:moved:ea1c6cb9ebf393a342645d40f55c5215', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'captured', 'none', 'reconciled', 'budgetstore', 'single-node', 1, NULL, 'moved', 'moved', '{"held":{"cost":110},"realized":{"cost":110},"unaccounted":{}}', NULL),
	(115, 'new-zone', 7521671247593903348, 'limits_set', true, 1741694400000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'absent', 'none', 'none', 'budgetstore', 'single-node', 1, '{"limits":{"cost":{"month":{"amount":100,"tz":"Europe/Paris","anchor":null,"alert_at":[]}}}}', 'moved', 'moved', NULL, NULL),
	(116, 'budget:ea1c6cb9ebf393a342645d40f55c5215:carry:d0ebc040593668cd285def3b9fd4a49f:month:cost', 7521671247593903348, 'top_up', true, 1741694400000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'absent', 'none', 'none', 'budgetstore', 'single-node', 1, '{"resource":"cost","per":"month","starts_at":1740783600000000,"resets_at":1743458400000000,"amount":25,"carried":true}', 'moved', 'moved', NULL, NULL),
	(117, 'budget:ea1c6cb9ebf393a342645d40f55c5215:limits:budgetstore-bed417811d84b10f745f585ad81fce21', 1329709270509354436, 'limits_set', true, 1741694400000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'absent', 'none', 'none', 'budgetstore', 'single-node', 1, '{"limits":{"gone":{"lifetime":null}}}', 'moved', 'moved', NULL, NULL),
	(118, 'budget:89bc711a37ac5b80d877b2e0ecbe5d9f:create', 8980096272931891988, 'budget_created', true, 1741694400000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'absent', 'none', 'none', 'budgetstore', 'single-node', 1, '{"made_with":{"limits":{"cost":{"lifetime":{"amount":5,"tz":"UTC","anchor":null,"alert_at":[]}}},"deadline":2057054400000000,"timeout":null},"deadline":2057054400000000}', 'acme', 'acme/ended', NULL, NULL),
	(119, 'budget:89bc711a37ac5b80d877b2e0ecbe5d9f:cancel', 9071155703591739260, 'budget_cancelled', true, 1741694400000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'absent', 'none', 'none', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/ended', NULL, NULL),
	(120, 'budget:492c6ff3750086895e39efc5d38fc4f1:create', 7483357063067008744, 'budget_created', true, 1741694400000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'absent', 'none', 'none', 'budgetstore', 'single-node', 1, '{"made_with":{"limits":{},"deadline":null,"timeout":null},"deadline":null}', 'idle', 'idle', NULL, NULL),
	(121, 'budget-hold:open:search:0:authorize', 3560919094297652350, 'authorize', true, 1741694400000000, 'budget-hold:open:search:0', 'search', 0, 50, 20, 500, 20, 0, 0, 11, 20, 68, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, '{"until":1741694460000000}', NULL, NULL, NULL, NULL),
	(122, 'budget-hold:open-captured:search:0:authorize', 3124473440782594313, 'authorize', true, 1741694400000000, 'budget-hold:open-captured:search:0', 'search', 0, 50, 20, 500, 20, 0, 0, 12, 40, 68, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team', NULL, NULL),
	(123, 'budget-hold:open-captured:search:0:capture-invocation:122', 3124473440782594313, 'capture', true, 1741694400000000, 'budget-hold:open-captured:search:0', 'search', 0, NULL, NULL, NULL, 20, 0, 0, 12, 40, 68, 'authorized', 'captured', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team', NULL, NULL),
	(124, 'budget-hold:open-part:search:0:authorize', 6225744591760255753, 'authorize', true, 1741694400000000, 'budget-hold:open-part:search:0', 'search', 0, 50, 20, 500, 20, 0, 0, 13, 60, 68, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, NULL),
	(125, 'part', 8270236309665725895, 'release', true, 1741694400000000, 'budget-hold:open-part:search:0', 'search', 0, NULL, NULL, NULL, 5, 0, 0, 13, 55, 68, 'authorized', 'authorized', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, NULL, NULL, NULL, NULL, NULL),
	(126, 'budget-hold:open-part:search:0:mark-reserved:budgetstore-304ec40d68f401a78166369dab723c9d', 3005455843710105478, 'mark_reserved', true, 1741694400000000, 'budget-hold:open-part:search:0', 'search', 0, NULL, NULL, NULL, 0, 0, 0, 13, 55, 68, 'authorized', 'authorized', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, '{"until":1741780800000000}', NULL, NULL, NULL, NULL),
	(127, 'tree-hold:open:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize', 7519588624591533934, 'authorize', true, 1741694400000000, 'tree-hold:open:acme:b7ab3446be4ef895d0c3deee77e8069e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, '{"also":["a:b%3A ''c'' \"d\" \\ é日本#2","moved"],"until":1741694460000000}', 'acme', 'acme/team', '{"held":{"cost":10,"tokens":20},"realized":{},"unaccounted":{}}', NULL),
	(128, 'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize', 3086175862428388253, 'authorize', true, 1741694400000000, 'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team', '{"held":{"cost":1},"realized":{},"unaccounted":{}}', NULL),
	(129, 'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e:capture-invocation:128', 3086175862428388253, 'capture', true, 1741694400000000, 'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'authorized', 'captured', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team', '{"held":{"cost":1},"realized":{},"unaccounted":{}}', NULL),
	(130, 'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize:rollback:128', 3654335910988464404, 'cancel_before_dispatch', true, 1741694400000000, 'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'captured', 'reversed', 'exposed', 'reversed', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team', '{"held":{"cost":1},"realized":{},"unaccounted":{}}', NULL),
	(131, 'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e#2:authorize', 3217980351564824864, 'authorize', true, 1741694400000000, 'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e#2', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'absent', 'authorized', 'none', 'exposed', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team', '{"held":{"cost":1},"realized":{},"unaccounted":{}}', NULL),
	(132, 'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e#2:capture-invocation:131', 3217980351564824864, 'capture', true, 1741694400000000, 'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e#2', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'authorized', 'captured', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, NULL, 'acme', 'acme/team', '{"held":{"cost":1},"realized":{},"unaccounted":{}}', NULL),
	(133, 'longer', 4477666452323170096, 'mark_reserved', true, 1741694400000000, 'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e#2', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'captured', 'captured', 'exposed', 'exposed', 'budgetstore', 'single-node', 1, '{"until":1741695000000000}', 'acme', 'acme/team', NULL, NULL),
	(134, 'budget-hold:owned:search:0:authorize', 4457319039986759513, 'authorize', true, 1741694400000000, 'budget-hold:owned:search:0', 'search', 0, 50, 20, 500, 20, 0, 0, 14, 75, 68, 'absent', 'authorized', 'none', 'exposed', 'primary', 'budgetstore-6db69222ad969806074e6ca9280e6dbe', 2, NULL, NULL, NULL, NULL, NULL),
	(135, 'budget-hold:owned:search:0:capture-invocation:134', 4457319039986759513, 'capture', true, 1741694400000000, 'budget-hold:owned:search:0', 'search', 0, NULL, NULL, NULL, 20, 0, 0, 14, 75, 68, 'authorized', 'captured', 'exposed', 'exposed', 'primary', 'budgetstore-6db69222ad969806074e6ca9280e6dbe', 2, NULL, NULL, NULL, NULL, NULL),
	(136, 'budget-hold:owned:search:0:reconcile', 7413706806667148369, 'reconcile', true, 1741694400000000, 'budget-hold:owned:search:0', 'search', 0, NULL, NULL, NULL, 20, 1, 0, 14, 55, 69, 'captured', 'captured', 'exposed', 'reconciled', 'primary', 'budgetstore-6db69222ad969806074e6ca9280e6dbe', 2, NULL, NULL, NULL, NULL, NULL),
	(137, 'budget-hold:adopted:search:0:authorize', 6638486975846479573, 'authorize', true, 1741694400000000, 'budget-hold:adopted:search:0', 'search', 0, 50, 20, 500, 20, 0, 0, 15, 75, 69, 'absent', 'authorized', 'none', 'exposed', 'primary', 'budgetstore-6db69222ad969806074e6ca9280e6dbe', 2, NULL, NULL, NULL, NULL, NULL),
	(138, 'budget-hold:adopted:search:0:capture-invocation:137', 6638486975846479573, 'capture', true, 1741694400000000, 'budget-hold:adopted:search:0', 'search', 0, NULL, NULL, NULL, 20, 0, 0, 15, 75, 69, 'authorized', 'captured', 'exposed', 'exposed', 'primary', 'budgetstore-6db69222ad969806074e6ca9280e6dbe', 2, NULL, NULL, NULL, NULL, NULL),
	(139, 'budget-hold:theirs:search:0:authorize', 5908531325705156358, 'authorize', true, 1741694400000000, 'budget-hold:theirs:search:0', 'search', 0, 50, 20, 500, 20, 0, 0, 16, 95, 69, 'absent', 'authorized', 'none', 'exposed', 'worker', 'lease:1', 1, NULL, NULL, NULL, NULL, NULL),
	(140, 'budget-hold:theirs:search:0:capture-invocation:139', 5908531325705156358, 'capture', true, 1741694400000000, 'budget-hold:theirs:search:0', 'search', 0, NULL, NULL, NULL, 20, 0, 0, 16, 95, 69, 'authorized', 'captured', 'exposed', 'exposed', 'worker', 'lease:1', 1, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.budgetstore_fence VALUES
	(1, 4, 4, 3, NULL, NULL, 2, 138, true);
INSERT INTO public.budgetstore_holds VALUES
	(20, 'budget-hold:paid:search:0', 'paid', 'search', 0, 50, 500, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'reconciled', true, false, 'consumed', 'captured', 'reconciled', 20, 6, 0, NULL, 1741608000000000, 'acme', 'acme/team/a:b%3A ''c'' "d" \ é日本#2', NULL, NULL),
	(43, 'budget-hold:overage:search:0', 'overage', 'search', 0, 50, 500, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'reconciled', true, false, 'consumed', 'captured', 'reconciled', 2, 2, 3, NULL, 1741608000000000, 'acme', 'acme', NULL, NULL),
	(24, 'budget-hold:stepwise:search:0', 'stepwise', 'search', 0, 50, 500, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'reconciled', true, false, 'consumed', 'captured', 'reconciled', 15, 9, 0, NULL, 1741608000000000, NULL, NULL, NULL, NULL),
	(28, 'budget-hold:released:search:0', 'released', 'search', 0, 50, 500, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'released', false, false, 'consumed', 'authorized', 'released', 20, 0, 0, NULL, 1741608000000000, NULL, NULL, NULL, NULL),
	(30, 'budget-hold:reversed:search:0', 'reversed', 'search', 0, 50, 500, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'reversed', false, false, 'returned', 'reversed', 'reversed', 20, 0, 0, NULL, 1741608000000000, NULL, NULL, NULL, NULL),
	(32, 'budget-hold:cancelled:search:0', 'cancelled', 'search', 0, 50, 500, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'reversed', true, false, 'returned', 'reversed', 'reversed', 20, 0, 0, NULL, 1741608000000000, NULL, NULL, NULL, NULL),
	(35, 'budget-hold:retried:search:0', 'retried', 'search', 0, 50, 500, 'budgetstore', 'single-node', 1, 1741608000000000, 2, 'reversed', true, false, 'returned', 'reversed', 'reversed', 20, 0, 0, NULL, 1741608000000000, NULL, NULL, NULL, NULL),
	(38, 'budget-hold:retried:search:0#2', 'retried', 'search', 0, 50, 500, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'reconciled', true, false, 'consumed', 'captured', 'reconciled', 20, 3, 0, NULL, 1741608000000000, NULL, NULL, NULL, NULL),
	(41, 'budget-hold:nothing:free:0', 'nothing', 'free', 0, NULL, NULL, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'reconciled', true, false, 'consumed', 'captured', 'none', 0, 0, 0, NULL, 1741608000000000, NULL, NULL, NULL, NULL),
	(46, 'budget-hold:charged-overage:search:0', 'charged-overage', 'search', 0, 50, 500, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'reconciled', true, false, 'consumed', 'captured', 'reconciled', 2, 5, 0, NULL, 1741608000000000, NULL, NULL, NULL, NULL),
	(49, 'budget-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:7', 'a:b%3A ''c'' "d" \ é日本#2', 'a:b%3A ''c'' "d" \ é日本#2', 7, NULL, 9223372036854775807, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'reconciled', true, false, 'consumed', 'captured', 'reconciled', 4611686018427387904, 4611686018427387903, 0, NULL, 1741608000000000, NULL, NULL, NULL, NULL),
	(55, 'tree-hold:used:acme:b7ab3446be4ef895d0c3deee77e8069e', 'used', NULL, NULL, NULL, NULL, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'reconciled', true, false, NULL, 'captured', 'reconciled', NULL, NULL, NULL, NULL, 1741608000000000, 'acme', 'acme/team', '["a:b%3A ''c'' \"d\" \\ é日本#2"]', '{"held":{"cost":120,"tokens":30,"zero":0},"realized":{"cost":120,"tokens":30},"unaccounted":{}}'),
	(57, 'tree-hold:budgetstore-661ea726166585e5ca1e823f78409864:acme:b7ab3446be4ef895d0c3deee77e8069e', 'budgetstore-661ea726166585e5ca1e823f78409864', NULL, NULL, NULL, NULL, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'reconciled', true, false, NULL, 'captured', 'reconciled', NULL, NULL, NULL, NULL, 1741608000000000, 'acme', 'acme/team', NULL, '{"held":{"tokens":1},"realized":{"tokens":1},"unaccounted":{}}'),
	(68, 'tree-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:01e1e815f1fb1408fb4b0624ae998950', 'a:b%3A ''c'' "d" \ é日本#2', NULL, NULL, NULL, NULL, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'reconciled', true, false, NULL, 'captured', 'reconciled', NULL, NULL, NULL, NULL, 1741608000000000, 'a:b%3A ''c'' "d" \ é日本#2', 'a:b%3A ''c'' "d" \ é日本#2', NULL, '{"held":{"a:b%3A ''c'' \"d\" \\ é日本#2":10},"realized":{"a:b%3A ''c'' \"d\" \\ é日本#2":98},"unaccounted":{"a:b%3A ''c'' \"d\" \\ é日本#2":32}}'),
	(61, 'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#2', 'retried', NULL, NULL, NULL, NULL, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'released', false, false, NULL, 'authorized', 'released', NULL, NULL, NULL, NULL, 1741608000000000, 'acme', 'acme/team', NULL, '{"held":{"cost":1},"realized":{},"unaccounted":{}}'),
	(59, 'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e', 'retried', NULL, NULL, NULL, NULL, 'budgetstore', 'single-node', 1, 1741608000000000, 3, 'released', false, false, NULL, 'authorized', 'released', NULL, NULL, NULL, NULL, 1741608000000000, 'acme', 'acme/team', NULL, '{"held":{"cost":1},"realized":{},"unaccounted":{}}'),
	(72, 'tree-hold:overage:acme:b7ab3446be4ef895d0c3deee77e8069e', 'overage', NULL, NULL, NULL, NULL, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'reconciled', true, false, NULL, 'captured', 'reconciled', NULL, NULL, NULL, NULL, 1741608000000000, 'acme', 'acme/team', NULL, '{"held":{"cost":2},"realized":{"cost":2},"unaccounted":{"cost":2}}'),
	(63, 'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#3', 'retried', NULL, NULL, NULL, NULL, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'reconciled', true, false, NULL, 'captured', 'reconciled', NULL, NULL, NULL, NULL, 1741608000000000, 'acme', 'acme/team', NULL, '{"held":{"cost":3,"tokens":5},"realized":{"cost":3},"unaccounted":{}}'),
	(75, 'tree-hold:unknown:acme:b7ab3446be4ef895d0c3deee77e8069e', 'unknown', NULL, NULL, NULL, NULL, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'reconciled', true, false, NULL, 'captured', 'reconciled', NULL, NULL, NULL, NULL, 1741608000000000, 'acme', 'acme/team', NULL, '{"held":{"cost":2},"realized":{"cost":2},"unaccounted":{}}'),
	(78, 'tree-hold:refunded:acme:b7ab3446be4ef895d0c3deee77e8069e', 'refunded', NULL, NULL, NULL, NULL, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'reconciled', true, false, NULL, 'captured', 'reconciled', NULL, NULL, NULL, NULL, 1741608000000000, 'acme', 'acme/team', NULL, '{"held":{"cost":9},"realized":{"cost":4},"unaccounted":{}}'),
	(80, 'budget-hold:reaped:search:0', 'reaped', 'search', 0, 50, 500, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'reconciled', true, true, 'consumed', 'captured', 'reconciled', 20, 20, 0, 1741608001000000, 1741611600000000, NULL, NULL, NULL, NULL),
	(86, 'tree-hold:reaped:acme:b7ab3446be4ef895d0c3deee77e8069e', 'reaped', NULL, NULL, NULL, NULL, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'reconciled', true, true, NULL, 'captured', 'reconciled', NULL, NULL, NULL, 1741608001000000, 1741611600000000, 'acme', 'acme/team', NULL, '{"held":{"cost":4},"realized":{"cost":4},"unaccounted":{}}'),
	(82, 'budget-hold:late:search:0', 'late', 'search', 0, 50, 500, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'reconciled', true, false, 'consumed', 'captured', 'reconciled', 20, 8, 0, 1741608001000000, 1741611600000000, 'acme', 'acme/team', NULL, NULL),
	(84, 'budget-hold:late-release:search:0', 'late-release', 'search', 0, 50, 500, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'reversed', true, false, 'returned', 'captured', 'reconciled', 20, 0, 0, 1741608001000000, 1741611600000000, NULL, NULL, NULL, NULL),
	(88, 'tree-hold:reaped-unused:acme:b7ab3446be4ef895d0c3deee77e8069e', 'reaped-unused', NULL, NULL, NULL, NULL, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'released', false, true, NULL, 'authorized', 'released', NULL, NULL, NULL, 1741608001000000, 1741611600000000, 'acme', 'acme/team', NULL, '{"held":{"cost":4},"realized":{},"unaccounted":{}}'),
	(90, 'budget-hold:orphan:search:0', 'orphan', 'search', 0, 50, 500, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'reversed', false, true, 'returned', 'reversed', 'reversed', 20, 0, 0, NULL, 1741611600000000, NULL, NULL, NULL, NULL),
	(91, 'budget-hold:known-orphan:search:0', 'known-orphan', 'search', 0, 50, 500, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'reconciled', true, true, 'consumed', 'captured', 'reconciled', 20, 11, 0, NULL, 1741611600000000, NULL, NULL, NULL, NULL),
	(89, 'tree-hold:late:acme:b7ab3446be4ef895d0c3deee77e8069e', 'late', NULL, NULL, NULL, NULL, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'reconciled', true, false, NULL, 'authorized', 'released', NULL, NULL, NULL, 1741608001000000, 1741611600000000, 'acme', 'acme/team', NULL, '{"held":{"cost":4},"realized":{"cost":3},"unaccounted":{}}'),
	(106, 'budget-hold:successor:once:0', 'successor', 'once', 0, 1, 10, 'budgetstore', 'single-node', 1, 1741611600000000, 1, 'reconciled', true, false, 'consumed', 'captured', 'reconciled', 8, 8, 0, NULL, 1741611600000000, NULL, NULL, NULL, NULL),
	(93, 'budget-hold:displaced:once:0', 'displaced', 'once', 0, 1, 10, 'budgetstore', 'single-node', 1, 1741608000000000, 1, 'reconciled', true, false, 'unaccounted', 'reversed', 'reversed', 10, 2, 4, NULL, 1741611600000000, NULL, NULL, NULL, NULL),
	(114, 'tree-hold:used:moved:ea1c6cb9ebf393a342645d40f55c5215', 'used', NULL, NULL, NULL, NULL, 'budgetstore', 'single-node', 1, 1741694400000000, 1, 'reconciled', true, false, NULL, 'captured', 'reconciled', NULL, NULL, NULL, NULL, 1741694400000000, 'moved', 'moved', NULL, '{"held":{"cost":110},"realized":{"cost":110},"unaccounted":{}}'),
	(121, 'budget-hold:open:search:0', 'open', 'search', 0, 50, 500, 'budgetstore', 'single-node', 1, 1741694400000000, 1, 'open', false, false, 'reserved', 'authorized', 'exposed', 20, 0, 0, 1741694460000000, NULL, NULL, NULL, NULL, NULL),
	(122, 'budget-hold:open-captured:search:0', 'open-captured', 'search', 0, 50, 500, 'budgetstore', 'single-node', 1, 1741694400000000, 1, 'open', true, false, 'consumed', 'captured', 'exposed', 20, 0, 0, NULL, NULL, 'acme', 'acme/team', NULL, NULL),
	(124, 'budget-hold:open-part:search:0', 'open-part', 'search', 0, 50, 500, 'budgetstore', 'single-node', 1, 1741694400000000, 1, 'open', false, false, 'reserved', 'authorized', 'exposed', 15, 0, 0, 1741780800000000, NULL, NULL, NULL, NULL, NULL),
	(127, 'tree-hold:open:acme:b7ab3446be4ef895d0c3deee77e8069e', 'open', NULL, NULL, NULL, NULL, 'budgetstore', 'single-node', 1, 1741694400000000, 1, 'open', false, false, NULL, 'authorized', 'exposed', NULL, NULL, NULL, 1741694460000000, NULL, 'acme', 'acme/team', '["a:b%3A ''c'' \"d\" \\ é日本#2","moved"]', '{"held":{"cost":10,"tokens":20},"realized":{},"unaccounted":{}}'),
	(128, 'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e', 'open-retried', NULL, NULL, NULL, NULL, 'budgetstore', 'single-node', 1, 1741694400000000, 2, 'reversed', true, false, NULL, 'reversed', 'reversed', NULL, NULL, NULL, NULL, 1741694400000000, 'acme', 'acme/team', NULL, '{"held":{"cost":1},"realized":{},"unaccounted":{}}'),
	(131, 'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e#2', 'open-retried', NULL, NULL, NULL, NULL, 'budgetstore', 'single-node', 1, 1741694400000000, 1, 'open', true, false, NULL, 'captured', 'exposed', NULL, NULL, NULL, 1741695000000000, NULL, 'acme', 'acme/team', NULL, '{"held":{"cost":1},"realized":{},"unaccounted":{}}'),
	(134, 'budget-hold:owned:search:0', 'owned', 'search', 0, 50, 500, 'primary', 'budgetstore-6db69222ad969806074e6ca9280e6dbe', 2, 1741694400000000, 1, 'reconciled', true, false, 'consumed', 'captured', 'reconciled', 20, 1, 0, NULL, 1741694400000000, NULL, NULL, NULL, NULL),
	(137, 'budget-hold:adopted:search:0', 'adopted', 'search', 0, 50, 500, 'primary', 'budgetstore-6db69222ad969806074e6ca9280e6dbe', 2, 1741694400000000, 1, 'open', true, false, 'consumed', 'captured', 'exposed', 20, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(139, 'budget-hold:theirs:search:0', 'theirs', 'search', 0, 50, 500, 'worker', 'lease:1', 1, 1741694400000000, 1, 'open', true, false, 'consumed', 'captured', 'exposed', 20, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.budgetstore_journal VALUES
	(1, 109, 0, 2, 19, 19);
INSERT INTO public.budgetstore_pruned_ids VALUES
	('239d8792da07e7806994c4ab6307a9a8'),
	('3ec6dafaf0da87865ba6605ddc1355b8'),
	('4a605f6c0d811891eeade24f69df218c'),
	('8d9d3c0274d05dd48cc422d98b623f23'),
	('a29b34c08d94727777486f422d6bf58f'),
	('ed87fb22d6268cd567d3bf19b608a921'),
	('cfdd773f92c6dedb949d8f607158fa9d');
INSERT INTO public.budgetstore_version VALUES
	('0004');
SELECT pg_catalog.setval('public.budgetstore_events_commit_index_seq', 140, true);
ALTER TABLE ONLY public.budgetstore_version
    ADD CONSTRAINT budgetstore_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.budgetstore_accounts
    ADD CONSTRAINT pk_budgetstore_accounts PRIMARY KEY (account);
ALTER TABLE ONLY public.budgetstore_budgets
    ADD CONSTRAINT pk_budgetstore_budgets PRIMARY KEY (budget_id);
ALTER TABLE ONLY public.budgetstore_checkpoints
    ADD CONSTRAINT pk_budgetstore_checkpoints PRIMARY KEY (scope, resource, ends_at, starts_at);
ALTER TABLE ONLY public.budgetstore_counters
    ADD CONSTRAINT pk_budgetstore_counters PRIMARY KEY (budget_id, resource, ends_at, starts_at);
ALTER TABLE ONLY public.budgetstore_events
    ADD CONSTRAINT pk_budgetstore_events PRIMARY KEY (commit_index);
ALTER TABLE ONLY public.budgetstore_fence
    ADD CONSTRAINT pk_budgetstore_fence PRIMARY KEY (id);
ALTER TABLE ONLY public.budgetstore_holds
    ADD CONSTRAINT pk_budgetstore_holds PRIMARY KEY (commit_index);
ALTER TABLE ONLY public.budgetstore_journal
    ADD CONSTRAINT pk_budgetstore_journal PRIMARY KEY (id);
ALTER TABLE ONLY public.budgetstore_pruned_ids
    ADD CONSTRAINT pk_budgetstore_pruned_ids PRIMARY KEY (digest);
ALTER TABLE ONLY public.budgetstore_budgets
    ADD CONSTRAINT uq_budgetstore_budgets_parent_id UNIQUE (parent_id, name);
ALTER TABLE ONLY public.budgetstore_events
    ADD CONSTRAINT uq_budgetstore_events_event_id UNIQUE (event_id);
ALTER TABLE ONLY public.budgetstore_holds
    ADD CONSTRAINT uq_budgetstore_holds_hold_id UNIQUE (hold_id);
CREATE INDEX ix_budgetstore_accounts_grant ON public.budgetstore_accounts USING btree (capability_id, grant_index);
CREATE INDEX ix_budgetstore_events_grant ON public.budgetstore_events USING btree (capability_id, commit_index) WHERE (capability_id IS NOT NULL);
CREATE INDEX ix_budgetstore_events_hold ON public.budgetstore_events USING btree (hold_id) WHERE ((event_id < (hold_id || ':'::text)) OR (event_id > (hold_id || ';'::text)));
CREATE INDEX ix_budgetstore_events_kind ON public.budgetstore_events USING btree (kind, commit_index) WHERE (kind <> ALL (ARRAY['authorize'::text, 'capture'::text, 'reconcile'::text]));
CREATE INDEX ix_budgetstore_events_position ON public.budgetstore_events USING btree ("position") WHERE ("position" IS NOT NULL);
CREATE INDEX ix_budgetstore_events_refused ON public.budgetstore_events USING btree (allowed, commit_index) WHERE (NOT allowed);
CREATE INDEX ix_budgetstore_events_tree ON public.budgetstore_events USING btree (root, commit_index) WHERE (root IS NOT NULL);
CREATE INDEX ix_budgetstore_events_unnumbered ON public.budgetstore_events USING btree (commit_index) WHERE ("position" IS NULL);
CREATE INDEX ix_budgetstore_holds_also ON public.budgetstore_holds USING btree (admitted_at) WHERE (also_under IS NOT NULL);
CREATE INDEX ix_budgetstore_holds_disposition ON public.budgetstore_holds USING btree (disposition, commit_index) WHERE (disposition <> 'reconciled'::text);
CREATE INDEX ix_budgetstore_holds_expiry ON public.budgetstore_holds USING btree (reserved_until, commit_index) WHERE ((closed_at IS NULL) AND (reserved_until IS NOT NULL));
CREATE INDEX ix_budgetstore_holds_grant ON public.budgetstore_holds USING btree (capability_id, commit_index) WHERE (capability_id IS NOT NULL);
CREATE INDEX ix_budgetstore_holds_tree ON public.budgetstore_holds USING btree (root, commit_index) WHERE (root IS NOT NULL);
ALTER TABLE ONLY public.budgetstore_counters
    ADD CONSTRAINT fk_budgetstore_counters_budget_id FOREIGN KEY (budget_id) REFERENCES public.budgetstore_budgets(budget_id);
