BEGIN TRANSACTION;
CREATE TABLE budgetstore_accounts (
	account TEXT NOT NULL, 
	version BIGINT NOT NULL, 
	capability_id TEXT, 
	grant_index BIGINT, 
	invocation_count BIGINT, 
	exposed BIGINT, 
	realized BIGINT, 
	CONSTRAINT pk_budgetstore_accounts PRIMARY KEY (account), 
	CONSTRAINT ck_budgetstore_accounts_amounts CHECK (invocation_count >= 0 AND exposed >= 0 AND realized >= 0)
)
 WITHOUT ROWID

;
INSERT INTO "budgetstore_accounts" VALUES('grant:a%3Ab%253A ''c'' "d" \ é日本#2:7',7867474446947351103,'a:b%3A ''c'' "d" \ é日本#2',7,1,0,4611686018427387903);
INSERT INTO "budgetstore_accounts" VALUES('grant:all-pruned:0',6897447748554796695,'all-pruned',0,1,0,2);
INSERT INTO "budgetstore_accounts" VALUES('grant:free:0',2127509266853350101,'free',0,1,0,0);
INSERT INTO "budgetstore_accounts" VALUES('grant:never:0',3122995168832209507,'never',0,NULL,NULL,NULL);
INSERT INTO "budgetstore_accounts" VALUES('grant:once:0',1581246394503415306,'once',0,1,0,10);
INSERT INTO "budgetstore_accounts" VALUES('grant:search:0',1852832072184955085,'search',0,16,95,69);
INSERT INTO "budgetstore_accounts" VALUES('tree:a%3Ab%253A ''c'' "d" \ é日本#2',1260992377663376700,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_accounts" VALUES('tree:acme',3191102495401185424,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_accounts" VALUES('tree:idle',8564746525055866173,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_accounts" VALUES('tree:moved',1260992377663376700,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE budgetstore_budgets (
	budget_id TEXT NOT NULL, 
	parent_id TEXT, 
	name TEXT NOT NULL, 
	path TEXT NOT NULL, 
	made_with TEXT NOT NULL, 
	deadline BIGINT, 
	limits TEXT NOT NULL, 
	cancelled BOOLEAN NOT NULL, 
	CONSTRAINT pk_budgetstore_budgets PRIMARY KEY (budget_id), 
	CONSTRAINT uq_budgetstore_budgets_parent_id UNIQUE (parent_id, name)
);
INSERT INTO "budgetstore_budgets" VALUES('bded55e7ce1c08f27738f8c77ec971e3',NULL,'acme','acme','{"deadline": null, "limits": {"cost": {"day": {"alert_at": [], "amount": 300, "anchor": null, "tz": "America/New_York"}, "lifetime": {"alert_at": [], "amount": 5000, "anchor": null, "tz": "UTC"}, "month": {"alert_at": [1, 10], "amount": 1000, "anchor": "2025-01-31", "tz": "Asia/Tokyo"}}}, "timeout": null}',NULL,'{"cost": {"day": {"alert_at": [], "amount": 300, "anchor": null, "tz": "America/New_York"}, "lifetime": {"alert_at": [], "amount": 5000, "anchor": null, "tz": "UTC"}, "month": {"alert_at": [1, 10], "amount": 1000, "anchor": "2025-01-31", "tz": "Asia/Tokyo"}}}',0);
INSERT INTO "budgetstore_budgets" VALUES('b7ab3446be4ef895d0c3deee77e8069e','bded55e7ce1c08f27738f8c77ec971e3','team','acme/team','{"deadline": null, "limits": {"tokens": {"hour": {"alert_at": [], "amount": 90, "anchor": null, "tz": "UTC"}, "week": {"alert_at": [], "amount": 900, "anchor": "2025-01-01", "tz": "UTC"}}}, "timeout": null}',NULL,'{"tokens": {"hour": {"alert_at": [], "amount": 90, "anchor": null, "tz": "UTC"}, "week": {"alert_at": [], "amount": 900, "anchor": "2025-01-01", "tz": "UTC"}}}',0);
INSERT INTO "budgetstore_budgets" VALUES('1b7657f69378b32048a5dfe7ed8aacdc','b7ab3446be4ef895d0c3deee77e8069e','a:b%3A ''c'' "d" \ é日本#2','acme/team/a:b%3A ''c'' "d" \ é日本#2','{"deadline": null, "limits": {}, "timeout": null}',NULL,'{}',0);
INSERT INTO "budgetstore_budgets" VALUES('01e1e815f1fb1408fb4b0624ae998950',NULL,'a:b%3A ''c'' "d" \ é日本#2','a:b%3A ''c'' "d" \ é日本#2','{"deadline": null, "limits": {"a:b%3A ''c'' \"d\" \\ \u00e9\u65e5\u672c#2": {"year": {"alert_at": [50], "amount": 100, "anchor": null, "tz": "UTC"}}, "cost": {"lifetime": {"alert_at": [], "amount": 400, "anchor": null, "tz": "UTC"}}}, "timeout": null}',NULL,'{"a:b%3A ''c'' \"d\" \\ \u00e9\u65e5\u672c#2": {"year": {"alert_at": [50], "amount": 100, "anchor": null, "tz": "UTC"}}, "cost": {"lifetime": {"alert_at": [], "amount": 400, "anchor": null, "tz": "UTC"}}}',0);
INSERT INTO "budgetstore_budgets" VALUES('ea1c6cb9ebf393a342645d40f55c5215',NULL,'moved','moved','{"deadline": null, "limits": {"cost": {"month": {"alert_at": [], "amount": 100, "anchor": null, "tz": "UTC"}}, "gone": {"lifetime": {"alert_at": [], "amount": 1, "anchor": null, "tz": "UTC"}}}, "timeout": null}',NULL,'{"cost": {"month": {"alert_at": [], "amount": 100, "anchor": null, "tz": "Europe/Paris"}}}',0);
INSERT INTO "budgetstore_budgets" VALUES('89bc711a37ac5b80d877b2e0ecbe5d9f','bded55e7ce1c08f27738f8c77ec971e3','ended','acme/ended','{"deadline": 2057054400000000, "limits": {"cost": {"lifetime": {"alert_at": [], "amount": 5, "anchor": null, "tz": "UTC"}}}, "timeout": null}',2057054400000000,'{"cost": {"lifetime": {"alert_at": [], "amount": 5, "anchor": null, "tz": "UTC"}}}',1);
INSERT INTO "budgetstore_budgets" VALUES('492c6ff3750086895e39efc5d38fc4f1',NULL,'idle','idle','{"deadline": null, "limits": {}, "timeout": null}',NULL,'{}',0);
CREATE TABLE budgetstore_checkpoints (
	scope TEXT NOT NULL, 
	resource TEXT NOT NULL, 
	ends_at BIGINT NOT NULL, 
	starts_at BIGINT NOT NULL, 
	consumed BIGINT NOT NULL, 
	unaccounted BIGINT NOT NULL, 
	last_admitted_at BIGINT NOT NULL, 
	CONSTRAINT pk_budgetstore_checkpoints PRIMARY KEY (scope, resource, ends_at, starts_at)
)
 WITHOUT ROWID

;
INSERT INTO "budgetstore_checkpoints" VALUES('01e1e815f1fb1408fb4b0624ae998950','a:b%3A ''c'' "d" \ é日本#2',1767225600000000,1735689600000000,2,3,1741003200000000);
INSERT INTO "budgetstore_checkpoints" VALUES('01e1e815f1fb1408fb4b0624ae998950','a:b%3A ''c'' "d" \ é日本#2',253402300799999999,-62135596800000000,2,3,1741003200000000);
INSERT INTO "budgetstore_checkpoints" VALUES('01e1e815f1fb1408fb4b0624ae998950','cost',253402300799999999,-62135596800000000,6,0,1741003200000000);
INSERT INTO "budgetstore_checkpoints" VALUES('01e1e815f1fb1408fb4b0624ae998950','tokens',253402300799999999,-62135596800000000,8,0,1741003200000000);
INSERT INTO "budgetstore_checkpoints" VALUES('b7ab3446be4ef895d0c3deee77e8069e','cost',253402300799999999,-62135596800000000,11,0,1741003200000000);
INSERT INTO "budgetstore_checkpoints" VALUES('b7ab3446be4ef895d0c3deee77e8069e','invocations',253402300799999999,-62135596800000000,1,0,1741003200000000);
INSERT INTO "budgetstore_checkpoints" VALUES('b7ab3446be4ef895d0c3deee77e8069e','tokens',1741006800000000,1741003200000000,8,0,1741003200000000);
INSERT INTO "budgetstore_checkpoints" VALUES('b7ab3446be4ef895d0c3deee77e8069e','tokens',1741132800000000,1740528000000000,8,0,1741003200000000);
INSERT INTO "budgetstore_checkpoints" VALUES('b7ab3446be4ef895d0c3deee77e8069e','tokens',253402300799999999,-62135596800000000,8,0,1741003200000000);
INSERT INTO "budgetstore_checkpoints" VALUES('bded55e7ce1c08f27738f8c77ec971e3','cost',1741064400000000,1740978000000000,11,0,1741003200000000);
INSERT INTO "budgetstore_checkpoints" VALUES('bded55e7ce1c08f27738f8c77ec971e3','cost',1743346800000000,1740668400000000,11,0,1741003200000000);
INSERT INTO "budgetstore_checkpoints" VALUES('bded55e7ce1c08f27738f8c77ec971e3','cost',253402300799999999,-62135596800000000,11,0,1741003200000000);
INSERT INTO "budgetstore_checkpoints" VALUES('bded55e7ce1c08f27738f8c77ec971e3','invocations',253402300799999999,-62135596800000000,1,0,1741003200000000);
INSERT INTO "budgetstore_checkpoints" VALUES('bded55e7ce1c08f27738f8c77ec971e3','tokens',253402300799999999,-62135596800000000,8,0,1741003200000000);
INSERT INTO "budgetstore_checkpoints" VALUES('grant:a%3Ab%253A ''c'' "d" \ é日本#2:7','cost',253402300799999999,-62135596800000000,0,0,-62135596800000000);
INSERT INTO "budgetstore_checkpoints" VALUES('grant:a%3Ab%253A ''c'' "d" \ é日本#2:7','invocations',253402300799999999,-62135596800000000,0,0,-62135596800000000);
INSERT INTO "budgetstore_checkpoints" VALUES('grant:all-pruned:0','cost',253402300799999999,-62135596800000000,2,0,1741003200000000);
INSERT INTO "budgetstore_checkpoints" VALUES('grant:all-pruned:0','invocations',253402300799999999,-62135596800000000,1,0,1741003200000000);
INSERT INTO "budgetstore_checkpoints" VALUES('grant:search:0','cost',253402300799999999,-62135596800000000,4,0,1741003200000000);
INSERT INTO "budgetstore_checkpoints" VALUES('grant:search:0','invocations',253402300799999999,-62135596800000000,1,0,1741003200000000);
CREATE TABLE budgetstore_counters (
	budget_id TEXT NOT NULL, 
	resource TEXT NOT NULL, 
	ends_at BIGINT NOT NULL, 
	starts_at BIGINT NOT NULL, 
	consumed BIGINT NOT NULL, 
	reserved BIGINT NOT NULL, 
	unaccounted BIGINT NOT NULL, per TEXT DEFAULT 'lifetime' NOT NULL, window_limit BIGINT, top_up BIGINT DEFAULT 0 NOT NULL, alerted TEXT DEFAULT '' NOT NULL, last_admitted_at BIGINT, 
	CONSTRAINT pk_budgetstore_counters PRIMARY KEY (budget_id, resource, ends_at, starts_at), 
	CONSTRAINT fk_budgetstore_counters_budget_id FOREIGN KEY(budget_id) REFERENCES budgetstore_budgets (budget_id), 
	CONSTRAINT ck_budgetstore_counters_amounts CHECK (consumed >= 0 AND reserved >= 0 AND unaccounted >= 0)
)
 WITHOUT ROWID

;
INSERT INTO "budgetstore_counters" VALUES('01e1e815f1fb1408fb4b0624ae998950','a:b%3A ''c'' "d" \ é日本#2',1767225600000000,1735689600000000,100,0,35,'year',100,0,'50',NULL);
INSERT INTO "budgetstore_counters" VALUES('01e1e815f1fb1408fb4b0624ae998950','a:b%3A ''c'' "d" \ é日本#2',253402300799999999,-62135596800000000,100,0,35,'lifetime',NULL,0,'',1741608000000000);
INSERT INTO "budgetstore_counters" VALUES('01e1e815f1fb1408fb4b0624ae998950','cost',253402300799999999,-62135596800000000,126,10,0,'lifetime',NULL,0,'',1741694400000000);
INSERT INTO "budgetstore_counters" VALUES('01e1e815f1fb1408fb4b0624ae998950','tokens',253402300799999999,-62135596800000000,38,20,0,'lifetime',NULL,0,'',1741694400000000);
INSERT INTO "budgetstore_counters" VALUES('1b7657f69378b32048a5dfe7ed8aacdc','cost',253402300799999999,-62135596800000000,6,0,0,'lifetime',NULL,0,'',1741608000000000);
INSERT INTO "budgetstore_counters" VALUES('1b7657f69378b32048a5dfe7ed8aacdc','invocations',253402300799999999,-62135596800000000,1,0,0,'lifetime',NULL,0,'',1741608000000000);
INSERT INTO "budgetstore_counters" VALUES('b7ab3446be4ef895d0c3deee77e8069e','cost',253402300799999999,-62135596800000000,163,31,2,'lifetime',NULL,0,'',1741694400000000);
INSERT INTO "budgetstore_counters" VALUES('b7ab3446be4ef895d0c3deee77e8069e','invocations',253402300799999999,-62135596800000000,4,0,0,'lifetime',NULL,0,'',1741694400000000);
INSERT INTO "budgetstore_counters" VALUES('b7ab3446be4ef895d0c3deee77e8069e','tokens',1741006800000000,1741003200000000,8,0,0,'hour',90,0,'',NULL);
INSERT INTO "budgetstore_counters" VALUES('b7ab3446be4ef895d0c3deee77e8069e','tokens',1741132800000000,1740528000000000,8,0,0,'week',900,0,'',NULL);
INSERT INTO "budgetstore_counters" VALUES('b7ab3446be4ef895d0c3deee77e8069e','tokens',1741611600000000,1741608000000000,31,0,0,'hour',90,0,'',NULL);
INSERT INTO "budgetstore_counters" VALUES('b7ab3446be4ef895d0c3deee77e8069e','tokens',1741698000000000,1741694400000000,0,20,0,'hour',90,0,'',NULL);
INSERT INTO "budgetstore_counters" VALUES('b7ab3446be4ef895d0c3deee77e8069e','tokens',1741737600000000,1741132800000000,31,20,0,'week',900,0,'',NULL);
INSERT INTO "budgetstore_counters" VALUES('b7ab3446be4ef895d0c3deee77e8069e','tokens',253402300799999999,-62135596800000000,39,20,0,'lifetime',NULL,0,'',1741694400000000);
INSERT INTO "budgetstore_counters" VALUES('bded55e7ce1c08f27738f8c77ec971e3','cost',1741064400000000,1740978000000000,11,0,0,'day',300,0,'',NULL);
INSERT INTO "budgetstore_counters" VALUES('bded55e7ce1c08f27738f8c77ec971e3','cost',1741665600000000,1741579200000000,154,0,5,'day',300,0,'',NULL);
INSERT INTO "budgetstore_counters" VALUES('bded55e7ce1c08f27738f8c77ec971e3','cost',1741752000000000,1741665600000000,0,31,0,'day',300,0,'',NULL);
INSERT INTO "budgetstore_counters" VALUES('bded55e7ce1c08f27738f8c77ec971e3','cost',1743346800000000,1740668400000000,165,31,5,'month',1000,50,'1,10',NULL);
INSERT INTO "budgetstore_counters" VALUES('bded55e7ce1c08f27738f8c77ec971e3','cost',253402300799999999,-62135596800000000,165,31,5,'lifetime',NULL,70,'',1741694400000000);
INSERT INTO "budgetstore_counters" VALUES('bded55e7ce1c08f27738f8c77ec971e3','invocations',253402300799999999,-62135596800000000,5,0,0,'lifetime',NULL,0,'',1741694400000000);
INSERT INTO "budgetstore_counters" VALUES('bded55e7ce1c08f27738f8c77ec971e3','tokens',253402300799999999,-62135596800000000,39,20,0,'lifetime',NULL,0,'',1741694400000000);
INSERT INTO "budgetstore_counters" VALUES('ea1c6cb9ebf393a342645d40f55c5215','cost',1743458400000000,1740783600000000,110,10,0,'month',100,25,'',NULL);
INSERT INTO "budgetstore_counters" VALUES('ea1c6cb9ebf393a342645d40f55c5215','cost',1743465600000000,1740787200000000,110,10,0,'month',NULL,25,'',NULL);
INSERT INTO "budgetstore_counters" VALUES('ea1c6cb9ebf393a342645d40f55c5215','cost',253402300799999999,-62135596800000000,110,10,0,'lifetime',NULL,0,'',1741694400000000);
INSERT INTO "budgetstore_counters" VALUES('ea1c6cb9ebf393a342645d40f55c5215','gone',253402300799999999,-62135596800000000,0,0,0,'lifetime',NULL,0,'',NULL);
INSERT INTO "budgetstore_counters" VALUES('ea1c6cb9ebf393a342645d40f55c5215','tokens',253402300799999999,-62135596800000000,0,20,0,'lifetime',NULL,0,'',1741694400000000);
CREATE TABLE budgetstore_events (
	commit_index INTEGER NOT NULL, 
	event_id TEXT NOT NULL, 
	token BIGINT NOT NULL, 
	kind TEXT NOT NULL, 
	allowed BOOLEAN NOT NULL, 
	recorded_at BIGINT NOT NULL, 
	hold_id TEXT, 
	capability_id TEXT, 
	grant_index BIGINT, 
	max_invocations BIGINT, 
	max_cost_per_invocation BIGINT, 
	max_total_cost BIGINT, 
	exposure BIGINT, 
	realized BIGINT, 
	unaccounted BIGINT, 
	invocation_count_after BIGINT, 
	exposed_after BIGINT, 
	realized_after BIGINT, 
	invocation_state_before TEXT NOT NULL, 
	invocation_state_after TEXT NOT NULL, 
	monetary_state_before TEXT NOT NULL, 
	monetary_state_after TEXT NOT NULL, 
	authority_id TEXT NOT NULL, 
	lease_id TEXT NOT NULL, 
	epoch BIGINT NOT NULL, 
	details TEXT, root TEXT, budget TEXT, amounts TEXT, position BIGINT, 
	CONSTRAINT pk_budgetstore_events PRIMARY KEY (commit_index), 
	CONSTRAINT uq_budgetstore_events_event_id UNIQUE (event_id)
);
INSERT INTO "budgetstore_events" VALUES(1,'budget:bded55e7ce1c08f27738f8c77ec971e3:create',989426939127590404,'budget_created',1,1741003200000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','absent','none','none','budgetstore','single-node',1,'{"made_with":{"limits":{"cost":{"lifetime":{"amount":5000,"tz":"UTC","anchor":null,"alert_at":[]},"month":{"amount":1000,"tz":"Asia/Tokyo","anchor":"2025-01-31","alert_at":[1,10]},"day":{"amount":300,"tz":"America/New_York","anchor":null,"alert_at":[]}}},"deadline":null,"timeout":null},"deadline":null}','acme','acme',NULL,1);
INSERT INTO "budgetstore_events" VALUES(2,'budget:b7ab3446be4ef895d0c3deee77e8069e:create',5474712758393086600,'budget_created',1,1741003200000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','absent','none','none','budgetstore','single-node',1,'{"made_with":{"limits":{"tokens":{"hour":{"amount":90,"tz":"UTC","anchor":null,"alert_at":[]},"week":{"amount":900,"tz":"UTC","anchor":"2025-01-01","alert_at":[]}}},"deadline":null,"timeout":null},"deadline":null}','acme','acme/team',NULL,2);
INSERT INTO "budgetstore_events" VALUES(3,'budget:1b7657f69378b32048a5dfe7ed8aacdc:create',3773097591002003695,'budget_created',1,1741003200000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','absent','none','none','budgetstore','single-node',1,'{"made_with":{"limits":{},"deadline":null,"timeout":null},"deadline":null}','acme','acme/team/a:b%3A ''c'' "d" \ é日本#2',NULL,3);
INSERT INTO "budgetstore_events" VALUES(4,'budget:01e1e815f1fb1408fb4b0624ae998950:create',7539786304548286412,'budget_created',1,1741003200000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','absent','none','none','budgetstore','single-node',1,'{"made_with":{"limits":{"a:b%3A ''c'' \"d\" \\ é日本#2":{"year":{"amount":100,"tz":"UTC","anchor":null,"alert_at":[50]}},"cost":{"lifetime":{"amount":400,"tz":"UTC","anchor":null,"alert_at":[]}}},"deadline":null,"timeout":null},"deadline":null}','a:b%3A ''c'' "d" \ é日本#2','a:b%3A ''c'' "d" \ é日本#2',NULL,4);
INSERT INTO "budgetstore_events" VALUES(15,'threshold:bded55e7ce1c08f27738f8c77ec971e3:1740668400000000:1743346800000000:1:cost',7881341826403459486,'threshold',1,1741003200000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','absent','none','none','budgetstore','single-node',1,'{"resource":"cost","per":"month","starts_at":1740668400000000,"resets_at":1743346800000000,"percent":1,"limit":1000,"consumed":10}','acme','acme',NULL,15);
INSERT INTO "budgetstore_events" VALUES(20,'budget-hold:paid:search:0:authorize',3567720073890941435,'authorize',1,1741608000000000,'budget-hold:paid:search:0','search',0,50,20,500,20,0,0,2,20,4,'absent','authorized','none','exposed','budgetstore','single-node',1,NULL,'acme','acme/team/a:b%3A ''c'' "d" \ é日本#2',NULL,20);
INSERT INTO "budgetstore_events" VALUES(21,'budget-hold:paid:search:0:capture-invocation:20',3567720073890941435,'capture',1,1741608000000000,'budget-hold:paid:search:0','search',0,NULL,NULL,NULL,20,0,0,2,20,4,'authorized','captured','exposed','exposed','budgetstore','single-node',1,NULL,'acme','acme/team/a:b%3A ''c'' "d" \ é日本#2',NULL,21);
INSERT INTO "budgetstore_events" VALUES(22,'budget-hold:paid:search:0:reconcile',73122357872521088,'reconcile',1,1741608000000000,'budget-hold:paid:search:0','search',0,NULL,NULL,NULL,20,7,0,2,0,11,'captured','captured','exposed','reconciled','budgetstore','single-node',1,NULL,'acme','acme/team/a:b%3A ''c'' "d" \ é日本#2',NULL,22);
INSERT INTO "budgetstore_events" VALUES(23,'refund',6914195141596454882,'correction',1,1741608000000000,'budget-hold:paid:search:0','search',0,NULL,NULL,NULL,7,6,0,2,0,10,'captured','captured','reconciled','reconciled','budgetstore','single-node',1,'{"cause":"refund","reason":"a:b%3A ''c'' \"d\" \\ é日本#2","actual":{"cost":6}}','acme','acme/team/a:b%3A ''c'' "d" \ é日本#2',NULL,23);
INSERT INTO "budgetstore_events" VALUES(24,'budget-hold:stepwise:search:0:authorize',1640828675661111611,'authorize',1,1741608000000000,'budget-hold:stepwise:search:0','search',0,50,20,500,20,0,0,3,20,10,'absent','authorized','none','exposed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,24);
INSERT INTO "budgetstore_events" VALUES(25,'cheaper',3143964922226052120,'release',1,1741608000000000,'budget-hold:stepwise:search:0','search',0,NULL,NULL,NULL,5,0,0,3,15,10,'authorized','authorized','exposed','exposed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,25);
INSERT INTO "budgetstore_events" VALUES(26,'budget-hold:stepwise:search:0:capture-invocation:24',678247769726055441,'capture',1,1741608000000000,'budget-hold:stepwise:search:0','search',0,NULL,NULL,NULL,15,0,0,3,15,10,'authorized','captured','exposed','exposed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,26);
INSERT INTO "budgetstore_events" VALUES(27,'budget-hold:stepwise:search:0:reconcile',7872812359023627474,'reconcile',1,1741608000000000,'budget-hold:stepwise:search:0','search',0,NULL,NULL,NULL,15,9,0,3,0,19,'captured','captured','exposed','reconciled','budgetstore','single-node',1,NULL,NULL,NULL,NULL,27);
INSERT INTO "budgetstore_events" VALUES(28,'budget-hold:released:search:0:authorize',4756846834502819573,'authorize',1,1741608000000000,'budget-hold:released:search:0','search',0,50,20,500,20,0,0,4,20,19,'absent','authorized','none','exposed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,28);
INSERT INTO "budgetstore_events" VALUES(29,'all-of-it',5991530497506083142,'release',1,1741608000000000,'budget-hold:released:search:0','search',0,NULL,NULL,NULL,20,0,0,4,0,19,'authorized','authorized','exposed','released','budgetstore','single-node',1,NULL,NULL,NULL,NULL,29);
INSERT INTO "budgetstore_events" VALUES(30,'budget-hold:reversed:search:0:authorize',3585518432759602476,'authorize',1,1741608000000000,'budget-hold:reversed:search:0','search',0,50,20,500,20,0,0,5,20,19,'absent','authorized','none','exposed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,30);
INSERT INTO "budgetstore_events" VALUES(31,'budget-hold:reversed:search:0:authorize:rollback:30',3667483510402434056,'reverse',1,1741608000000000,'budget-hold:reversed:search:0','search',0,NULL,NULL,NULL,20,0,0,4,0,19,'authorized','reversed','exposed','reversed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,31);
INSERT INTO "budgetstore_events" VALUES(32,'budget-hold:cancelled:search:0:authorize',3283646537700195590,'authorize',1,1741608000000000,'budget-hold:cancelled:search:0','search',0,50,20,500,20,0,0,5,20,19,'absent','authorized','none','exposed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,32);
INSERT INTO "budgetstore_events" VALUES(33,'budget-hold:cancelled:search:0:capture-invocation:32',3283646537700195590,'capture',1,1741608000000000,'budget-hold:cancelled:search:0','search',0,NULL,NULL,NULL,20,0,0,5,20,19,'authorized','captured','exposed','exposed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,33);
INSERT INTO "budgetstore_events" VALUES(34,'budget-hold:cancelled:search:0:authorize:rollback:32',2039002181711240596,'cancel_before_dispatch',1,1741608000000000,'budget-hold:cancelled:search:0','search',0,NULL,NULL,NULL,20,0,0,4,0,19,'captured','reversed','exposed','reversed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,34);
INSERT INTO "budgetstore_events" VALUES(35,'budget-hold:retried:search:0:authorize',5588861337950951806,'authorize',1,1741608000000000,'budget-hold:retried:search:0','search',0,50,20,500,20,0,0,5,20,19,'absent','authorized','none','exposed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,35);
INSERT INTO "budgetstore_events" VALUES(36,'budget-hold:retried:search:0:capture-invocation:35',5588861337950951806,'capture',1,1741608000000000,'budget-hold:retried:search:0','search',0,NULL,NULL,NULL,20,0,0,5,20,19,'authorized','captured','exposed','exposed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,36);
INSERT INTO "budgetstore_events" VALUES(37,'budget-hold:retried:search:0:authorize:rollback:35',4913724327485538970,'cancel_before_dispatch',1,1741608000000000,'budget-hold:retried:search:0','search',0,NULL,NULL,NULL,20,0,0,4,0,19,'captured','reversed','exposed','reversed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,37);
INSERT INTO "budgetstore_events" VALUES(38,'budget-hold:retried:search:0#2:authorize',4971147494427368264,'authorize',1,1741608000000000,'budget-hold:retried:search:0#2','search',0,50,20,500,20,0,0,5,20,19,'absent','authorized','none','exposed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,38);
INSERT INTO "budgetstore_events" VALUES(39,'budget-hold:retried:search:0#2:capture-invocation:38',4971147494427368264,'capture',1,1741608000000000,'budget-hold:retried:search:0#2','search',0,NULL,NULL,NULL,20,0,0,5,20,19,'authorized','captured','exposed','exposed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,39);
INSERT INTO "budgetstore_events" VALUES(40,'budget-hold:retried:search:0#2:reconcile',6357148688302786195,'reconcile',1,1741608000000000,'budget-hold:retried:search:0#2','search',0,NULL,NULL,NULL,20,3,0,5,0,22,'captured','captured','exposed','reconciled','budgetstore','single-node',1,NULL,NULL,NULL,NULL,40);
INSERT INTO "budgetstore_events" VALUES(41,'budget-hold:nothing:free:0:authorize',2127509266853350101,'authorize',1,1741608000000000,'budget-hold:nothing:free:0','free',0,NULL,NULL,NULL,0,0,0,1,0,0,'absent','authorized','none','none','budgetstore','single-node',1,NULL,NULL,NULL,NULL,41);
INSERT INTO "budgetstore_events" VALUES(42,'budget-hold:nothing:free:0:capture-invocation:41',2127509266853350101,'capture',1,1741608000000000,'budget-hold:nothing:free:0','free',0,NULL,NULL,NULL,0,0,0,1,0,0,'authorized','captured','none','none','budgetstore','single-node',1,NULL,NULL,NULL,NULL,42);
INSERT INTO "budgetstore_events" VALUES(43,'budget-hold:overage:search:0:authorize',7152394208733736874,'authorize',1,1741608000000000,'budget-hold:overage:search:0','search',0,50,20,500,2,0,0,6,2,22,'absent','authorized','none','exposed','budgetstore','single-node',1,NULL,'acme','acme',NULL,43);
INSERT INTO "budgetstore_events" VALUES(44,'budget-hold:overage:search:0:capture-invocation:43',7152394208733736874,'capture',1,1741608000000000,'budget-hold:overage:search:0','search',0,NULL,NULL,NULL,2,0,0,6,2,22,'authorized','captured','exposed','exposed','budgetstore','single-node',1,NULL,'acme','acme',NULL,44);
INSERT INTO "budgetstore_events" VALUES(45,'budget-hold:overage:search:0:reconcile',1769673835770934723,'reconcile',1,1741608000000000,'budget-hold:overage:search:0','search',0,NULL,NULL,NULL,2,2,3,6,0,24,'captured','captured','exposed','reconciled','budgetstore','single-node',1,'{"overage":"raise"}','acme','acme',NULL,45);
INSERT INTO "budgetstore_events" VALUES(46,'budget-hold:charged-overage:search:0:authorize',8674013825637614798,'authorize',1,1741608000000000,'budget-hold:charged-overage:search:0','search',0,50,20,500,2,0,0,7,2,24,'absent','authorized','none','exposed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,46);
INSERT INTO "budgetstore_events" VALUES(47,'budget-hold:charged-overage:search:0:capture-invocation:46',8674013825637614798,'capture',1,1741608000000000,'budget-hold:charged-overage:search:0','search',0,NULL,NULL,NULL,2,0,0,7,2,24,'authorized','captured','exposed','exposed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,47);
INSERT INTO "budgetstore_events" VALUES(48,'budget-hold:charged-overage:search:0:reconcile',325468212117938889,'reconcile',1,1741608000000000,'budget-hold:charged-overage:search:0','search',0,NULL,NULL,NULL,2,5,0,7,0,29,'captured','captured','exposed','reconciled','budgetstore','single-node',1,'{"overage":"charge"}',NULL,NULL,NULL,48);
INSERT INTO "budgetstore_events" VALUES(49,'budget-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:7:authorize',6741089241463390610,'authorize',1,1741608000000000,'budget-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:7','a:b%3A ''c'' "d" \ é日本#2',7,NULL,NULL,9223372036854775807,4611686018427387904,0,0,1,4611686018427387904,0,'absent','authorized','none','exposed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,49);
INSERT INTO "budgetstore_events" VALUES(50,'budget-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:7:capture-invocation:49',6741089241463390610,'capture',1,1741608000000000,'budget-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:7','a:b%3A ''c'' "d" \ é日本#2',7,NULL,NULL,NULL,4611686018427387904,0,0,1,4611686018427387904,0,'authorized','captured','exposed','exposed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,50);
INSERT INTO "budgetstore_events" VALUES(51,'budget-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:7:reconcile',5515655952736162726,'reconcile',1,1741608000000000,'budget-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:7','a:b%3A ''c'' "d" \ é日本#2',7,NULL,NULL,NULL,4611686018427387904,4611686018427387903,0,1,0,4611686018427387903,'captured','captured','exposed','reconciled','budgetstore','single-node',1,NULL,NULL,NULL,NULL,51);
INSERT INTO "budgetstore_events" VALUES(52,'budget-hold:refused:search:0:authorize',8677757089959955614,'authorize',0,1741608000000000,'budget-hold:refused:search:0','search',0,50,20,500,21,0,0,7,0,29,'absent','denied','none','none','budgetstore','single-node',1,'{"denial":{"scope":"search","resource":"cost_per_invocation","requested":21,"limit":20,"consumed":0,"reserved":0,"remaining":20,"resets_at":null}}',NULL,NULL,NULL,52);
INSERT INTO "budgetstore_events" VALUES(53,'budget-hold:refused:never:0:authorize',3122995168832209507,'authorize',0,1741608000000000,'budget-hold:refused:never:0','never',0,0,NULL,NULL,0,0,0,NULL,NULL,NULL,'absent','denied','none','none','budgetstore','single-node',1,'{"denial":{"scope":"never","resource":"invocations","requested":1,"limit":0,"consumed":0,"reserved":0,"remaining":0,"resets_at":null}}',NULL,NULL,NULL,53);
INSERT INTO "budgetstore_events" VALUES(54,'budget-hold:refused-by-tree:a%3Ab%253A ''c'' "d" \ é日本#2:7:authorize',7867474446947351103,'authorize',0,1741608000000000,'budget-hold:refused-by-tree:a%3Ab%253A ''c'' "d" \ é日本#2:7','a:b%3A ''c'' "d" \ é日本#2',7,NULL,NULL,9223372036854775807,401,0,0,1,0,4611686018427387903,'absent','denied','none','none','budgetstore','single-node',1,'{"denial":{"scope":"a:b%3A ''c'' \"d\" \\ é日本#2","resource":"cost","requested":401,"limit":400,"consumed":6,"reserved":0,"remaining":394,"resets_at":null}}','a:b%3A ''c'' "d" \ é日本#2','a:b%3A ''c'' "d" \ é日本#2',NULL,54);
INSERT INTO "budgetstore_events" VALUES(55,'tree-hold:used:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize',7225383887816377261,'consume',1,1741608000000000,'tree-hold:used:acme:b7ab3446be4ef895d0c3deee77e8069e',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','captured','none','reconciled','budgetstore','single-node',1,'{"also":["a:b%3A ''c'' \"d\" \\ é日本#2"]}','acme','acme/team','{"held":{"cost":120,"tokens":30,"zero":0},"realized":{"cost":120,"tokens":30},"unaccounted":{}}',55);
INSERT INTO "budgetstore_events" VALUES(56,'threshold:bded55e7ce1c08f27738f8c77ec971e3:1740668400000000:1743346800000000:10:cost',7225383887816377261,'threshold',1,1741608000000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','absent','none','none','budgetstore','single-node',1,'{"resource":"cost","per":"month","starts_at":1740668400000000,"resets_at":1743346800000000,"percent":10,"limit":1000,"consumed":139}','acme','acme',NULL,56);
INSERT INTO "budgetstore_events" VALUES(57,'tree-hold:budgetstore-99905b4d95fc3c3f1eaa937a82d5ac1c:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize',7593625010541052370,'consume',1,1741608000000000,'tree-hold:budgetstore-99905b4d95fc3c3f1eaa937a82d5ac1c:acme:b7ab3446be4ef895d0c3deee77e8069e',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','captured','none','reconciled','budgetstore','single-node',1,NULL,'acme','acme/team','{"held":{"tokens":1},"realized":{"tokens":1},"unaccounted":{}}',57);
INSERT INTO "budgetstore_events" VALUES(58,'tree-hold:refused:acme:b7ab3446be4ef895d0c3deee77e8069e:refused:58',3846574434045048984,'consume',0,1741608000000000,'tree-hold:refused:acme:b7ab3446be4ef895d0c3deee77e8069e',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','denied','none','none','budgetstore','single-node',1,'{"also":["a:b%3A ''c'' \"d\" \\ é日本#2"],"denial":{"scope":"acme/team","resource":"tokens","requested":91,"limit":90,"consumed":31,"reserved":0,"remaining":59,"resets_at":1741611600000000}}','acme','acme/team','{"held":{"tokens":91},"realized":{},"unaccounted":{}}',58);
INSERT INTO "budgetstore_events" VALUES(59,'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize',8877196928711029595,'authorize',1,1741608000000000,'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','authorized','none','exposed','budgetstore','single-node',1,NULL,'acme','acme/team','{"held":{"cost":1},"realized":{},"unaccounted":{}}',59);
INSERT INTO "budgetstore_events" VALUES(60,'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize:rollback:59',5118636943387485627,'release',1,1741608000000000,'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'authorized','authorized','exposed','released','budgetstore','single-node',1,NULL,'acme','acme/team','{"held":{"cost":1},"realized":{},"unaccounted":{}}',60);
INSERT INTO "budgetstore_events" VALUES(61,'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#2:authorize',8631240436652148160,'authorize',1,1741608000000000,'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#2',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','authorized','none','exposed','budgetstore','single-node',1,NULL,'acme','acme/team','{"held":{"cost":1},"realized":{},"unaccounted":{}}',61);
INSERT INTO "budgetstore_events" VALUES(62,'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#2:authorize:rollback:61',2455186355149688019,'release',1,1741608000000000,'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#2',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'authorized','authorized','exposed','released','budgetstore','single-node',1,NULL,'acme','acme/team','{"held":{"cost":1},"realized":{},"unaccounted":{}}',62);
INSERT INTO "budgetstore_events" VALUES(63,'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#3:authorize',1193354684602322173,'authorize',1,1741608000000000,'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#3',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','authorized','none','exposed','budgetstore','single-node',1,NULL,'acme','acme/team','{"held":{"cost":2,"tokens":5},"realized":{},"unaccounted":{}}',63);
INSERT INTO "budgetstore_events" VALUES(64,'more',2603253252293672260,'grow',1,1741608000000000,'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#3',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'authorized','authorized','exposed','exposed','budgetstore','single-node',1,NULL,'acme','acme/team','{"held":{"cost":1},"realized":{},"unaccounted":{}}',64);
INSERT INTO "budgetstore_events" VALUES(65,'too-much-more',4744969016163412027,'grow',0,1741608000000000,'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#3',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'authorized','authorized','exposed','exposed','budgetstore','single-node',1,'{"denial":{"scope":"acme/team","resource":"tokens","requested":1000,"limit":900,"consumed":31,"reserved":5,"remaining":864,"resets_at":1741737600000000}}','acme','acme/team','{"held":{"tokens":1000},"realized":{},"unaccounted":{}}',65);
INSERT INTO "budgetstore_events" VALUES(66,'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#3:capture-invocation:63',3725810475981941712,'capture',1,1741608000000000,'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#3',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'authorized','captured','exposed','exposed','budgetstore','single-node',1,NULL,'acme','acme/team','{"held":{"cost":3,"tokens":5},"realized":{},"unaccounted":{}}',66);
INSERT INTO "budgetstore_events" VALUES(67,'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#3:reconcile',3725810475981941712,'reconcile',1,1741608000000000,'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#3',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'captured','captured','exposed','reconciled','budgetstore','single-node',1,NULL,'acme','acme/team','{"held":{"cost":3,"tokens":5},"realized":{"cost":3},"unaccounted":{}}',67);
INSERT INTO "budgetstore_events" VALUES(68,'tree-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:01e1e815f1fb1408fb4b0624ae998950:authorize',7346645481615369962,'authorize',1,1741608000000000,'tree-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:01e1e815f1fb1408fb4b0624ae998950',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','authorized','none','exposed','budgetstore','single-node',1,NULL,'a:b%3A ''c'' "d" \ é日本#2','a:b%3A ''c'' "d" \ é日本#2','{"held":{"a:b%3A ''c'' \"d\" \\ é日本#2":10},"realized":{},"unaccounted":{}}',68);
INSERT INTO "budgetstore_events" VALUES(69,'tree-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:01e1e815f1fb1408fb4b0624ae998950:capture-invocation:68',7346645481615369962,'capture',1,1741608000000000,'tree-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:01e1e815f1fb1408fb4b0624ae998950',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'authorized','captured','exposed','exposed','budgetstore','single-node',1,NULL,'a:b%3A ''c'' "d" \ é日本#2','a:b%3A ''c'' "d" \ é日本#2','{"held":{"a:b%3A ''c'' \"d\" \\ é日本#2":10},"realized":{},"unaccounted":{}}',69);
INSERT INTO "budgetstore_events" VALUES(70,'tree-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:01e1e815f1fb1408fb4b0624ae998950:reconcile',4657441378096815106,'reconcile',1,1741608000000000,'tree-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:01e1e815f1fb1408fb4b0624ae998950',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'captured','captured','exposed','reconciled','budgetstore','single-node',1,'{"overage":"charge"}','a:b%3A ''c'' "d" \ é日本#2','a:b%3A ''c'' "d" \ é日本#2','{"held":{"a:b%3A ''c'' \"d\" \\ é日本#2":10},"realized":{"a:b%3A ''c'' \"d\" \\ é日本#2":98},"unaccounted":{"a:b%3A ''c'' \"d\" \\ é日本#2":32}}',70);
INSERT INTO "budgetstore_events" VALUES(71,'threshold:01e1e815f1fb1408fb4b0624ae998950:1735689600000000:1767225600000000:50:a:b%3A ''c'' "d" \ é日本#2',4657441378096815106,'threshold',1,1741608000000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','absent','none','none','budgetstore','single-node',1,'{"resource":"a:b%3A ''c'' \"d\" \\ é日本#2","per":"year","starts_at":1735689600000000,"resets_at":1767225600000000,"percent":50,"limit":100,"consumed":100}','a:b%3A ''c'' "d" \ é日本#2','a:b%3A ''c'' "d" \ é日本#2',NULL,71);
INSERT INTO "budgetstore_events" VALUES(72,'tree-hold:overage:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize',7811668859115346554,'authorize',1,1741608000000000,'tree-hold:overage:acme:b7ab3446be4ef895d0c3deee77e8069e',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','authorized','none','exposed','budgetstore','single-node',1,NULL,'acme','acme/team','{"held":{"cost":2},"realized":{},"unaccounted":{}}',72);
INSERT INTO "budgetstore_events" VALUES(73,'tree-hold:overage:acme:b7ab3446be4ef895d0c3deee77e8069e:capture-invocation:72',7811668859115346554,'capture',1,1741608000000000,'tree-hold:overage:acme:b7ab3446be4ef895d0c3deee77e8069e',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'authorized','captured','exposed','exposed','budgetstore','single-node',1,NULL,'acme','acme/team','{"held":{"cost":2},"realized":{},"unaccounted":{}}',73);
INSERT INTO "budgetstore_events" VALUES(74,'tree-hold:overage:acme:b7ab3446be4ef895d0c3deee77e8069e:reconcile',6625891711954085412,'reconcile',1,1741608000000000,'tree-hold:overage:acme:b7ab3446be4ef895d0c3deee77e8069e',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'captured','captured','exposed','reconciled','budgetstore','single-node',1,'{"overage":"raise"}','acme','acme/team','{"held":{"cost":2},"realized":{"cost":2},"unaccounted":{"cost":2}}',74);
INSERT INTO "budgetstore_events" VALUES(75,'tree-hold:unknown:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize',2473315450446623855,'authorize',1,1741608000000000,'tree-hold:unknown:acme:b7ab3446be4ef895d0c3deee77e8069e',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','authorized','none','exposed','budgetstore','single-node',1,NULL,'acme','acme/team','{"held":{"cost":2},"realized":{},"unaccounted":{}}',75);
INSERT INTO "budgetstore_events" VALUES(76,'tree-hold:unknown:acme:b7ab3446be4ef895d0c3deee77e8069e:capture-invocation:75',2473315450446623855,'capture',1,1741608000000000,'tree-hold:unknown:acme:b7ab3446be4ef895d0c3deee77e8069e',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'authorized','captured','exposed','exposed','budgetstore','single-node',1,NULL,'acme','acme/team','{"held":{"cost":2},"realized":{},"unaccounted":{}}',76);
INSERT INTO "budgetstore_events" VALUES(77,'tree-hold:unknown:acme:b7ab3446be4ef895d0c3deee77e8069e:reconcile',608975893432639410,'reconcile',1,1741608000000000,'tree-hold:unknown:acme:b7ab3446be4ef895d0c3deee77e8069e',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'captured','captured','exposed','reconciled','budgetstore','single-node',1,'{"fault":"unknown_resource","resource":"other","actual":{"cost":1,"other":3}}','acme','acme/team','{"held":{"cost":2},"realized":{"cost":2},"unaccounted":{}}',77);
INSERT INTO "budgetstore_events" VALUES(78,'tree-hold:refunded:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize',8253479111614682707,'consume',1,1741608000000000,'tree-hold:refunded:acme:b7ab3446be4ef895d0c3deee77e8069e',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','captured','none','reconciled','budgetstore','single-node',1,NULL,'acme','acme/team','{"held":{"cost":9},"realized":{"cost":9},"unaccounted":{}}',78);
INSERT INTO "budgetstore_events" VALUES(79,'tree-refund',3168803043327029862,'correction',1,1741608000000000,'tree-hold:refunded:acme:b7ab3446be4ef895d0c3deee77e8069e',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'captured','captured','reconciled','reconciled','budgetstore','single-node',1,'{"cause":"refund","reason":"goodwill","actual":{"cost":4}}','acme','acme/team','{"held":{"cost":9},"realized":{"cost":4},"unaccounted":{}}',79);
INSERT INTO "budgetstore_events" VALUES(80,'budget-hold:reaped:search:0:authorize',7089173004926871745,'authorize',1,1741608000000000,'budget-hold:reaped:search:0','search',0,50,20,500,20,0,0,8,20,29,'absent','authorized','none','exposed','budgetstore','single-node',1,'{"until":1741608001000000}',NULL,NULL,NULL,80);
INSERT INTO "budgetstore_events" VALUES(81,'budget-hold:reaped:search:0:capture-invocation:80',7089173004926871745,'capture',1,1741608000000000,'budget-hold:reaped:search:0','search',0,NULL,NULL,NULL,20,0,0,8,20,29,'authorized','captured','exposed','exposed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,81);
INSERT INTO "budgetstore_events" VALUES(82,'budget-hold:late:search:0:authorize',2381516834924130705,'authorize',1,1741608000000000,'budget-hold:late:search:0','search',0,50,20,500,20,0,0,9,40,29,'absent','authorized','none','exposed','budgetstore','single-node',1,'{"until":1741608001000000}','acme','acme/team',NULL,82);
INSERT INTO "budgetstore_events" VALUES(83,'budget-hold:late:search:0:capture-invocation:82',2381516834924130705,'capture',1,1741608000000000,'budget-hold:late:search:0','search',0,NULL,NULL,NULL,20,0,0,9,40,29,'authorized','captured','exposed','exposed','budgetstore','single-node',1,NULL,'acme','acme/team',NULL,83);
INSERT INTO "budgetstore_events" VALUES(84,'budget-hold:late-release:search:0:authorize',8534224280014879510,'authorize',1,1741608000000000,'budget-hold:late-release:search:0','search',0,50,20,500,20,0,0,10,60,29,'absent','authorized','none','exposed','budgetstore','single-node',1,'{"until":1741608001000000}',NULL,NULL,NULL,84);
INSERT INTO "budgetstore_events" VALUES(85,'budget-hold:late-release:search:0:capture-invocation:84',8534224280014879510,'capture',1,1741608000000000,'budget-hold:late-release:search:0','search',0,NULL,NULL,NULL,20,0,0,10,60,29,'authorized','captured','exposed','exposed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,85);
INSERT INTO "budgetstore_events" VALUES(86,'tree-hold:reaped:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize',8523172897492181742,'authorize',1,1741608000000000,'tree-hold:reaped:acme:b7ab3446be4ef895d0c3deee77e8069e',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','authorized','none','exposed','budgetstore','single-node',1,'{"until":1741608001000000}','acme','acme/team','{"held":{"cost":4},"realized":{},"unaccounted":{}}',86);
INSERT INTO "budgetstore_events" VALUES(87,'tree-hold:reaped:acme:b7ab3446be4ef895d0c3deee77e8069e:capture-invocation:86',8523172897492181742,'capture',1,1741608000000000,'tree-hold:reaped:acme:b7ab3446be4ef895d0c3deee77e8069e',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'authorized','captured','exposed','exposed','budgetstore','single-node',1,NULL,'acme','acme/team','{"held":{"cost":4},"realized":{},"unaccounted":{}}',87);
INSERT INTO "budgetstore_events" VALUES(88,'tree-hold:reaped-unused:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize',3352442993830550837,'authorize',1,1741608000000000,'tree-hold:reaped-unused:acme:b7ab3446be4ef895d0c3deee77e8069e',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','authorized','none','exposed','budgetstore','single-node',1,'{"until":1741608001000000}','acme','acme/team','{"held":{"cost":4},"realized":{},"unaccounted":{}}',88);
INSERT INTO "budgetstore_events" VALUES(89,'tree-hold:late:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize',9022795857971232641,'authorize',1,1741608000000000,'tree-hold:late:acme:b7ab3446be4ef895d0c3deee77e8069e',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','authorized','none','exposed','budgetstore','single-node',1,'{"until":1741608001000000}','acme','acme/team','{"held":{"cost":4},"realized":{},"unaccounted":{}}',89);
INSERT INTO "budgetstore_events" VALUES(90,'budget-hold:orphan:search:0:authorize',4646566163040125526,'authorize',1,1741608000000000,'budget-hold:orphan:search:0','search',0,50,20,500,20,0,0,11,80,29,'absent','authorized','none','exposed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,90);
INSERT INTO "budgetstore_events" VALUES(91,'budget-hold:known-orphan:search:0:authorize',1423871036850595180,'authorize',1,1741608000000000,'budget-hold:known-orphan:search:0','search',0,50,20,500,20,0,0,12,100,29,'absent','authorized','none','exposed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,91);
INSERT INTO "budgetstore_events" VALUES(92,'budget-hold:known-orphan:search:0:capture-invocation:91',1423871036850595180,'capture',1,1741608000000000,'budget-hold:known-orphan:search:0','search',0,NULL,NULL,NULL,20,0,0,12,100,29,'authorized','captured','exposed','exposed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,92);
INSERT INTO "budgetstore_events" VALUES(93,'budget-hold:displaced:once:0:authorize',4692144464121496510,'authorize',1,1741608000000000,'budget-hold:displaced:once:0','once',0,1,NULL,10,10,0,0,1,10,0,'absent','authorized','none','exposed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,93);
INSERT INTO "budgetstore_events" VALUES(94,'budget-hold:reaped:search:0:reap:reconcile',2712904568526504581,'reconcile',1,1741611600000000,'budget-hold:reaped:search:0','search',0,NULL,NULL,NULL,20,20,0,12,80,49,'captured','captured','exposed','reconciled','budgetstore','single-node',1,'{"reaper":"expired"}',NULL,NULL,NULL,94);
INSERT INTO "budgetstore_events" VALUES(95,'budget-hold:late-release:search:0:reap:reconcile',2712904568526504581,'reconcile',1,1741611600000000,'budget-hold:late-release:search:0','search',0,NULL,NULL,NULL,20,20,0,12,60,69,'captured','captured','exposed','reconciled','budgetstore','single-node',1,'{"reaper":"expired"}',NULL,NULL,NULL,95);
INSERT INTO "budgetstore_events" VALUES(96,'budget-hold:late:search:0:reap:reconcile',2712904568526504581,'reconcile',1,1741611600000000,'budget-hold:late:search:0','search',0,NULL,NULL,NULL,20,20,0,12,40,89,'captured','captured','exposed','reconciled','budgetstore','single-node',1,'{"reaper":"expired"}','acme','acme/team',NULL,96);
INSERT INTO "budgetstore_events" VALUES(97,'tree-hold:reaped:acme:b7ab3446be4ef895d0c3deee77e8069e:reap:reconcile',2712904568526504581,'reconcile',1,1741611600000000,'tree-hold:reaped:acme:b7ab3446be4ef895d0c3deee77e8069e',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'captured','captured','exposed','reconciled','budgetstore','single-node',1,'{"reaper":"expired"}','acme','acme/team','{"held":{"cost":4},"realized":{"cost":4},"unaccounted":{}}',97);
INSERT INTO "budgetstore_events" VALUES(98,'tree-hold:reaped-unused:acme:b7ab3446be4ef895d0c3deee77e8069e:reap:release',2712904568526504581,'release',1,1741611600000000,'tree-hold:reaped-unused:acme:b7ab3446be4ef895d0c3deee77e8069e',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'authorized','authorized','exposed','released','budgetstore','single-node',1,'{"reaper":"expired"}','acme','acme/team','{"held":{"cost":4},"realized":{},"unaccounted":{}}',98);
INSERT INTO "budgetstore_events" VALUES(99,'tree-hold:late:acme:b7ab3446be4ef895d0c3deee77e8069e:reap:release',2712904568526504581,'release',1,1741611600000000,'tree-hold:late:acme:b7ab3446be4ef895d0c3deee77e8069e',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'authorized','authorized','exposed','released','budgetstore','single-node',1,'{"reaper":"expired"}','acme','acme/team','{"held":{"cost":4},"realized":{},"unaccounted":{}}',99);
INSERT INTO "budgetstore_events" VALUES(100,'budget-hold:orphan:search:0:reap:reverse',8234054435517528703,'reverse',1,1741611600000000,'budget-hold:orphan:search:0','search',0,NULL,NULL,NULL,20,0,0,11,20,89,'authorized','reversed','exposed','reversed','budgetstore','single-node',1,'{"reaper":"orphaned"}',NULL,NULL,NULL,100);
INSERT INTO "budgetstore_events" VALUES(101,'budget-hold:known-orphan:search:0:reap:reconcile',8234054435517528703,'reconcile',1,1741611600000000,'budget-hold:known-orphan:search:0','search',0,NULL,NULL,NULL,20,11,0,11,0,100,'captured','captured','exposed','reconciled','budgetstore','single-node',1,'{"reaper":"orphaned"}',NULL,NULL,NULL,101);
INSERT INTO "budgetstore_events" VALUES(102,'budget-hold:displaced:once:0:reap:reverse',8234054435517528703,'reverse',1,1741611600000000,'budget-hold:displaced:once:0','once',0,NULL,NULL,NULL,10,0,0,0,0,0,'authorized','reversed','exposed','reversed','budgetstore','single-node',1,'{"reaper":"orphaned"}',NULL,NULL,NULL,102);
INSERT INTO "budgetstore_events" VALUES(103,'budget-hold:late:search:0:reconcile',606302874493009507,'correction',1,1741611600000000,'budget-hold:late:search:0','search',0,NULL,NULL,NULL,20,8,0,11,0,88,'captured','captured','reconciled','reconciled','budgetstore','single-node',1,'{"cause":"late_figure"}','acme','acme/team',NULL,103);
INSERT INTO "budgetstore_events" VALUES(104,'budget-hold:late-release:search:0:authorize:rollback:84',5180719871677433209,'correction',1,1741611600000000,'budget-hold:late-release:search:0','search',0,NULL,NULL,NULL,20,0,0,10,0,68,'captured','captured','reconciled','reconciled','budgetstore','single-node',1,'{"cause":"late_release"}',NULL,NULL,NULL,104);
INSERT INTO "budgetstore_events" VALUES(105,'tree-hold:late:acme:b7ab3446be4ef895d0c3deee77e8069e:reconcile',6309856854229312995,'correction',1,1741611600000000,'tree-hold:late:acme:b7ab3446be4ef895d0c3deee77e8069e',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'authorized','authorized','released','released','budgetstore','single-node',1,'{"cause":"late_figure"}','acme','acme/team','{"held":{},"realized":{"cost":3},"unaccounted":{}}',105);
INSERT INTO "budgetstore_events" VALUES(106,'budget-hold:successor:once:0:authorize',3061750759061149664,'authorize',1,1741611600000000,'budget-hold:successor:once:0','once',0,1,NULL,10,8,0,0,1,8,0,'absent','authorized','none','exposed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,106);
INSERT INTO "budgetstore_events" VALUES(107,'budget-hold:successor:once:0:capture-invocation:106',3061750759061149664,'capture',1,1741611600000000,'budget-hold:successor:once:0','once',0,NULL,NULL,NULL,8,0,0,1,8,0,'authorized','captured','exposed','exposed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,107);
INSERT INTO "budgetstore_events" VALUES(108,'budget-hold:successor:once:0:reconcile',7595063600483297060,'reconcile',1,1741611600000000,'budget-hold:successor:once:0','once',0,NULL,NULL,NULL,8,8,0,1,0,8,'captured','captured','exposed','reconciled','budgetstore','single-node',1,NULL,NULL,NULL,NULL,108);
INSERT INTO "budgetstore_events" VALUES(109,'budget-hold:displaced:once:0:reconcile',1581246394503415306,'correction',1,1741611600000000,'budget-hold:displaced:once:0','once',0,NULL,NULL,NULL,0,2,4,1,0,10,'reversed','reversed','reversed','reversed','budgetstore','single-node',1,'{"cause":"late_figure","slot":"unaccounted"}',NULL,NULL,NULL,109);
INSERT INTO "budgetstore_events" VALUES(110,'budget:bded55e7ce1c08f27738f8c77ec971e3:top-up:boost',412899468397792992,'top_up',1,1741694400000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','absent','none','none','budgetstore','single-node',1,'{"resource":"cost","per":"month","starts_at":1740668400000000,"resets_at":1743346800000000,"amount":50}','acme','acme',NULL,NULL);
INSERT INTO "budgetstore_events" VALUES(111,'budget:bded55e7ce1c08f27738f8c77ec971e3:top-up:prepaid',2226218769178032815,'top_up',1,1741694400000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','absent','none','none','budgetstore','single-node',1,'{"resource":"cost","per":"lifetime","starts_at":null,"resets_at":null,"amount":70}','acme','acme',NULL,NULL);
INSERT INTO "budgetstore_events" VALUES(112,'budget:ea1c6cb9ebf393a342645d40f55c5215:create',6829196709154750010,'budget_created',1,1741694400000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','absent','none','none','budgetstore','single-node',1,'{"made_with":{"limits":{"cost":{"month":{"amount":100,"tz":"UTC","anchor":null,"alert_at":[]}},"gone":{"lifetime":{"amount":1,"tz":"UTC","anchor":null,"alert_at":[]}}},"deadline":null,"timeout":null},"deadline":null}','moved','moved',NULL,NULL);
INSERT INTO "budgetstore_events" VALUES(113,'budget:ea1c6cb9ebf393a342645d40f55c5215:top-up:carried',1230581568736474168,'top_up',1,1741694400000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','absent','none','none','budgetstore','single-node',1,'{"resource":"cost","per":"month","starts_at":1740787200000000,"resets_at":1743465600000000,"amount":25}','moved','moved',NULL,NULL);
INSERT INTO "budgetstore_events" VALUES(114,'tree-hold:used:moved:ea1c6cb9ebf393a342645d40f55c5215:authorize',881783236468592529,'consume',1,1741694400000000,'tree-hold:used:moved:ea1c6cb9ebf393a342645d40f55c5215',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','captured','none','reconciled','budgetstore','single-node',1,NULL,'moved','moved','{"held":{"cost":110},"realized":{"cost":110},"unaccounted":{}}',NULL);
INSERT INTO "budgetstore_events" VALUES(115,'new-zone',6279913398526448417,'limits_set',1,1741694400000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','absent','none','none','budgetstore','single-node',1,'{"limits":{"cost":{"month":{"amount":100,"tz":"Europe/Paris","anchor":null,"alert_at":[]}}}}','moved','moved',NULL,NULL);
INSERT INTO "budgetstore_events" VALUES(116,'budget:ea1c6cb9ebf393a342645d40f55c5215:carry:d0ebc040593668cd285def3b9fd4a49f:month:cost',6279913398526448417,'top_up',1,1741694400000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','absent','none','none','budgetstore','single-node',1,'{"resource":"cost","per":"month","starts_at":1740783600000000,"resets_at":1743458400000000,"amount":25,"carried":true}','moved','moved',NULL,NULL);
INSERT INTO "budgetstore_events" VALUES(117,'budget:ea1c6cb9ebf393a342645d40f55c5215:limits:budgetstore-bb7adca76d3c577dd36dcd055a19baa6',3540524238595856142,'limits_set',1,1741694400000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','absent','none','none','budgetstore','single-node',1,'{"limits":{"gone":{"lifetime":null}}}','moved','moved',NULL,NULL);
INSERT INTO "budgetstore_events" VALUES(118,'budget:89bc711a37ac5b80d877b2e0ecbe5d9f:create',2835801340551699821,'budget_created',1,1741694400000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','absent','none','none','budgetstore','single-node',1,'{"made_with":{"limits":{"cost":{"lifetime":{"amount":5,"tz":"UTC","anchor":null,"alert_at":[]}}},"deadline":2057054400000000,"timeout":null},"deadline":2057054400000000}','acme','acme/ended',NULL,NULL);
INSERT INTO "budgetstore_events" VALUES(119,'budget:89bc711a37ac5b80d877b2e0ecbe5d9f:cancel',9003522161933314904,'budget_cancelled',1,1741694400000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','absent','none','none','budgetstore','single-node',1,NULL,'acme','acme/ended',NULL,NULL);
INSERT INTO "budgetstore_events" VALUES(120,'budget:492c6ff3750086895e39efc5d38fc4f1:create',8564746525055866173,'budget_created',1,1741694400000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','absent','none','none','budgetstore','single-node',1,'{"made_with":{"limits":{},"deadline":null,"timeout":null},"deadline":null}','idle','idle',NULL,NULL);
INSERT INTO "budgetstore_events" VALUES(121,'budget-hold:open:search:0:authorize',2020285033930912839,'authorize',1,1741694400000000,'budget-hold:open:search:0','search',0,50,20,500,20,0,0,11,20,68,'absent','authorized','none','exposed','budgetstore','single-node',1,'{"until":1741694460000000}',NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_events" VALUES(122,'budget-hold:open-captured:search:0:authorize',7287643705425141127,'authorize',1,1741694400000000,'budget-hold:open-captured:search:0','search',0,50,20,500,20,0,0,12,40,68,'absent','authorized','none','exposed','budgetstore','single-node',1,NULL,'acme','acme/team',NULL,NULL);
INSERT INTO "budgetstore_events" VALUES(123,'budget-hold:open-captured:search:0:capture-invocation:122',7287643705425141127,'capture',1,1741694400000000,'budget-hold:open-captured:search:0','search',0,NULL,NULL,NULL,20,0,0,12,40,68,'authorized','captured','exposed','exposed','budgetstore','single-node',1,NULL,'acme','acme/team',NULL,NULL);
INSERT INTO "budgetstore_events" VALUES(124,'budget-hold:open-part:search:0:authorize',1513399794710106309,'authorize',1,1741694400000000,'budget-hold:open-part:search:0','search',0,50,20,500,20,0,0,13,60,68,'absent','authorized','none','exposed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_events" VALUES(125,'part',2712602619165441088,'release',1,1741694400000000,'budget-hold:open-part:search:0','search',0,NULL,NULL,NULL,5,0,0,13,55,68,'authorized','authorized','exposed','exposed','budgetstore','single-node',1,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_events" VALUES(126,'budget-hold:open-part:search:0:mark-reserved:budgetstore-97ea6ce007955602738dbde784c96bca',8775478787267595798,'mark_reserved',1,1741694400000000,'budget-hold:open-part:search:0','search',0,NULL,NULL,NULL,0,0,0,13,55,68,'authorized','authorized','exposed','exposed','budgetstore','single-node',1,'{"until":1741780800000000}',NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_events" VALUES(127,'tree-hold:open:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize',1260992377663376700,'authorize',1,1741694400000000,'tree-hold:open:acme:b7ab3446be4ef895d0c3deee77e8069e',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','authorized','none','exposed','budgetstore','single-node',1,'{"also":["a:b%3A ''c'' \"d\" \\ é日本#2","moved"],"until":1741694460000000}','acme','acme/team','{"held":{"cost":10,"tokens":20},"realized":{},"unaccounted":{}}',NULL);
INSERT INTO "budgetstore_events" VALUES(128,'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize',6359090044672176072,'authorize',1,1741694400000000,'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','authorized','none','exposed','budgetstore','single-node',1,NULL,'acme','acme/team','{"held":{"cost":1},"realized":{},"unaccounted":{}}',NULL);
INSERT INTO "budgetstore_events" VALUES(129,'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e:capture-invocation:128',6359090044672176072,'capture',1,1741694400000000,'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'authorized','captured','exposed','exposed','budgetstore','single-node',1,NULL,'acme','acme/team','{"held":{"cost":1},"realized":{},"unaccounted":{}}',NULL);
INSERT INTO "budgetstore_events" VALUES(130,'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e:authorize:rollback:128',2236390081663180761,'cancel_before_dispatch',1,1741694400000000,'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'captured','reversed','exposed','reversed','budgetstore','single-node',1,NULL,'acme','acme/team','{"held":{"cost":1},"realized":{},"unaccounted":{}}',NULL);
INSERT INTO "budgetstore_events" VALUES(131,'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e#2:authorize',319199002338593780,'authorize',1,1741694400000000,'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e#2',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'absent','authorized','none','exposed','budgetstore','single-node',1,NULL,'acme','acme/team','{"held":{"cost":1},"realized":{},"unaccounted":{}}',NULL);
INSERT INTO "budgetstore_events" VALUES(132,'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e#2:capture-invocation:131',319199002338593780,'capture',1,1741694400000000,'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e#2',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'authorized','captured','exposed','exposed','budgetstore','single-node',1,NULL,'acme','acme/team','{"held":{"cost":1},"realized":{},"unaccounted":{}}',NULL);
INSERT INTO "budgetstore_events" VALUES(133,'longer',3191102495401185424,'mark_reserved',1,1741694400000000,'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e#2',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'captured','captured','exposed','exposed','budgetstore','single-node',1,'{"until":1741695000000000}','acme','acme/team',NULL,NULL);
INSERT INTO "budgetstore_events" VALUES(134,'budget-hold:owned:search:0:authorize',24477711274706388,'authorize',1,1741694400000000,'budget-hold:owned:search:0','search',0,50,20,500,20,0,0,14,75,68,'absent','authorized','none','exposed','primary','budgetstore-e2ca338b8752593a57f37e26a8e827c4',2,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_events" VALUES(135,'budget-hold:owned:search:0:capture-invocation:134',24477711274706388,'capture',1,1741694400000000,'budget-hold:owned:search:0','search',0,NULL,NULL,NULL,20,0,0,14,75,68,'authorized','captured','exposed','exposed','primary','budgetstore-e2ca338b8752593a57f37e26a8e827c4',2,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_events" VALUES(136,'budget-hold:owned:search:0:reconcile',6745955352809185279,'reconcile',1,1741694400000000,'budget-hold:owned:search:0','search',0,NULL,NULL,NULL,20,1,0,14,55,69,'captured','captured','exposed','reconciled','primary','budgetstore-e2ca338b8752593a57f37e26a8e827c4',2,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_events" VALUES(137,'budget-hold:adopted:search:0:authorize',5706703460093005465,'authorize',1,1741694400000000,'budget-hold:adopted:search:0','search',0,50,20,500,20,0,0,15,75,69,'absent','authorized','none','exposed','primary','budgetstore-e2ca338b8752593a57f37e26a8e827c4',2,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_events" VALUES(138,'budget-hold:adopted:search:0:capture-invocation:137',5706703460093005465,'capture',1,1741694400000000,'budget-hold:adopted:search:0','search',0,NULL,NULL,NULL,20,0,0,15,75,69,'authorized','captured','exposed','exposed','primary','budgetstore-e2ca338b8752593a57f37e26a8e827c4',2,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_events" VALUES(139,'budget-hold:theirs:search:0:authorize',1852832072184955085,'authorize',1,1741694400000000,'budget-hold:theirs:search:0','search',0,50,20,500,20,0,0,16,95,69,'absent','authorized','none','exposed','worker','lease:1',1,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_events" VALUES(140,'budget-hold:theirs:search:0:capture-invocation:139',1852832072184955085,'capture',1,1741694400000000,'budget-hold:theirs:search:0','search',0,NULL,NULL,NULL,20,0,0,16,95,69,'authorized','captured','exposed','exposed','worker','lease:1',1,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE budgetstore_fence (
	id INTEGER NOT NULL, 
	revision BIGINT NOT NULL, 
	oldest_writer BIGINT NOT NULL, 
	generation BIGINT NOT NULL, 
	owner_id TEXT, 
	lease_id TEXT, 
	epoch BIGINT NOT NULL, 
	adoptable_through BIGINT NOT NULL, pruned BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT pk_budgetstore_fence PRIMARY KEY (id), 
	CONSTRAINT ck_budgetstore_fence_one_row CHECK (id = 1)
);
INSERT INTO "budgetstore_fence" VALUES(1,4,4,3,NULL,NULL,2,138,1);
CREATE TABLE budgetstore_holds (
	commit_index INTEGER NOT NULL, 
	hold_id TEXT NOT NULL, 
	request_id TEXT NOT NULL, 
	capability_id TEXT, 
	grant_index BIGINT, 
	max_invocations BIGINT, 
	max_total_cost BIGINT, 
	authority_id TEXT NOT NULL, 
	lease_id TEXT NOT NULL, 
	epoch BIGINT NOT NULL, 
	admitted_at BIGINT NOT NULL, 
	attempts BIGINT NOT NULL, 
	disposition TEXT NOT NULL, 
	captured BOOLEAN NOT NULL, 
	reaped BOOLEAN NOT NULL, 
	slot TEXT, 
	invocation_state TEXT NOT NULL, 
	monetary_state TEXT NOT NULL, 
	held BIGINT, 
	realized BIGINT, 
	unaccounted BIGINT, 
	reserved_until BIGINT, 
	closed_at BIGINT, root TEXT, budget TEXT, also_under TEXT, amounts TEXT, 
	CONSTRAINT pk_budgetstore_holds PRIMARY KEY (commit_index), 
	CONSTRAINT uq_budgetstore_holds_hold_id UNIQUE (hold_id), 
	CONSTRAINT ck_budgetstore_holds_amounts CHECK (held >= 0 AND realized >= 0 AND unaccounted >= 0)
);
INSERT INTO "budgetstore_holds" VALUES(20,'budget-hold:paid:search:0','paid','search',0,50,500,'budgetstore','single-node',1,1741608000000000,1,'reconciled',1,0,'consumed','captured','reconciled',20,6,0,NULL,1741608000000000,'acme','acme/team/a:b%3A ''c'' "d" \ é日本#2',NULL,NULL);
INSERT INTO "budgetstore_holds" VALUES(24,'budget-hold:stepwise:search:0','stepwise','search',0,50,500,'budgetstore','single-node',1,1741608000000000,1,'reconciled',1,0,'consumed','captured','reconciled',15,9,0,NULL,1741608000000000,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_holds" VALUES(28,'budget-hold:released:search:0','released','search',0,50,500,'budgetstore','single-node',1,1741608000000000,1,'released',0,0,'consumed','authorized','released',20,0,0,NULL,1741608000000000,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_holds" VALUES(30,'budget-hold:reversed:search:0','reversed','search',0,50,500,'budgetstore','single-node',1,1741608000000000,1,'reversed',0,0,'returned','reversed','reversed',20,0,0,NULL,1741608000000000,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_holds" VALUES(32,'budget-hold:cancelled:search:0','cancelled','search',0,50,500,'budgetstore','single-node',1,1741608000000000,1,'reversed',1,0,'returned','reversed','reversed',20,0,0,NULL,1741608000000000,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_holds" VALUES(35,'budget-hold:retried:search:0','retried','search',0,50,500,'budgetstore','single-node',1,1741608000000000,2,'reversed',1,0,'returned','reversed','reversed',20,0,0,NULL,1741608000000000,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_holds" VALUES(38,'budget-hold:retried:search:0#2','retried','search',0,50,500,'budgetstore','single-node',1,1741608000000000,1,'reconciled',1,0,'consumed','captured','reconciled',20,3,0,NULL,1741608000000000,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_holds" VALUES(41,'budget-hold:nothing:free:0','nothing','free',0,NULL,NULL,'budgetstore','single-node',1,1741608000000000,1,'reconciled',1,0,'consumed','captured','none',0,0,0,NULL,1741608000000000,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_holds" VALUES(43,'budget-hold:overage:search:0','overage','search',0,50,500,'budgetstore','single-node',1,1741608000000000,1,'reconciled',1,0,'consumed','captured','reconciled',2,2,3,NULL,1741608000000000,'acme','acme',NULL,NULL);
INSERT INTO "budgetstore_holds" VALUES(46,'budget-hold:charged-overage:search:0','charged-overage','search',0,50,500,'budgetstore','single-node',1,1741608000000000,1,'reconciled',1,0,'consumed','captured','reconciled',2,5,0,NULL,1741608000000000,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_holds" VALUES(49,'budget-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:7','a:b%3A ''c'' "d" \ é日本#2','a:b%3A ''c'' "d" \ é日本#2',7,NULL,9223372036854775807,'budgetstore','single-node',1,1741608000000000,1,'reconciled',1,0,'consumed','captured','reconciled',4611686018427387904,4611686018427387903,0,NULL,1741608000000000,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_holds" VALUES(55,'tree-hold:used:acme:b7ab3446be4ef895d0c3deee77e8069e','used',NULL,NULL,NULL,NULL,'budgetstore','single-node',1,1741608000000000,1,'reconciled',1,0,NULL,'captured','reconciled',NULL,NULL,NULL,NULL,1741608000000000,'acme','acme/team','["a:b%3A ''c'' \"d\" \\ é日本#2"]','{"held":{"cost":120,"tokens":30,"zero":0},"realized":{"cost":120,"tokens":30},"unaccounted":{}}');
INSERT INTO "budgetstore_holds" VALUES(57,'tree-hold:budgetstore-99905b4d95fc3c3f1eaa937a82d5ac1c:acme:b7ab3446be4ef895d0c3deee77e8069e','budgetstore-99905b4d95fc3c3f1eaa937a82d5ac1c',NULL,NULL,NULL,NULL,'budgetstore','single-node',1,1741608000000000,1,'reconciled',1,0,NULL,'captured','reconciled',NULL,NULL,NULL,NULL,1741608000000000,'acme','acme/team',NULL,'{"held":{"tokens":1},"realized":{"tokens":1},"unaccounted":{}}');
INSERT INTO "budgetstore_holds" VALUES(59,'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e','retried',NULL,NULL,NULL,NULL,'budgetstore','single-node',1,1741608000000000,3,'released',0,0,NULL,'authorized','released',NULL,NULL,NULL,NULL,1741608000000000,'acme','acme/team',NULL,'{"held":{"cost":1},"realized":{},"unaccounted":{}}');
INSERT INTO "budgetstore_holds" VALUES(61,'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#2','retried',NULL,NULL,NULL,NULL,'budgetstore','single-node',1,1741608000000000,1,'released',0,0,NULL,'authorized','released',NULL,NULL,NULL,NULL,1741608000000000,'acme','acme/team',NULL,'{"held":{"cost":1},"realized":{},"unaccounted":{}}');
INSERT INTO "budgetstore_holds" VALUES(63,'tree-hold:retried:acme:b7ab3446be4ef895d0c3deee77e8069e#3','retried',NULL,NULL,NULL,NULL,'budgetstore','single-node',1,1741608000000000,1,'reconciled',1,0,NULL,'captured','reconciled',NULL,NULL,NULL,NULL,1741608000000000,'acme','acme/team',NULL,'{"held":{"cost":3,"tokens":5},"realized":{"cost":3},"unaccounted":{}}');
INSERT INTO "budgetstore_holds" VALUES(68,'tree-hold:a:b%3A ''c'' "d" \ é日本#2:a%3Ab%253A ''c'' "d" \ é日本#2:01e1e815f1fb1408fb4b0624ae998950','a:b%3A ''c'' "d" \ é日本#2',NULL,NULL,NULL,NULL,'budgetstore','single-node',1,1741608000000000,1,'reconciled',1,0,NULL,'captured','reconciled',NULL,NULL,NULL,NULL,1741608000000000,'a:b%3A ''c'' "d" \ é日本#2','a:b%3A ''c'' "d" \ é日本#2',NULL,'{"held":{"a:b%3A ''c'' \"d\" \\ é日本#2":10},"realized":{"a:b%3A ''c'' \"d\" \\ é日本#2":98},"unaccounted":{"a:b%3A ''c'' \"d\" \\ é日本#2":32}}');
INSERT INTO "budgetstore_holds" VALUES(72,'tree-hold:overage:acme:b7ab3446be4ef895d0c3deee77e8069e','overage',NULL,NULL,NULL,NULL,'budgetstore','single-node',1,1741608000000000,1,'reconciled',1,0,NULL,'captured','reconciled',NULL,NULL,NULL,NULL,1741608000000000,'acme','acme/team',NULL,'{"held":{"cost":2},"realized":{"cost":2},"unaccounted":{"cost":2}}');
INSERT INTO "budgetstore_holds" VALUES(75,'tree-hold:unknown:acme:b7ab3446be4ef895d0c3deee77e8069e','unknown',NULL,NULL,NULL,NULL,'budgetstore','single-node',1,1741608000000000,1,'reconciled',1,0,NULL,'captured','reconciled',NULL,NULL,NULL,NULL,1741608000000000,'acme','acme/team',NULL,'{"held":{"cost":2},"realized":{"cost":2},"unaccounted":{}}');
INSERT INTO "budgetstore_holds" VALUES(78,'tree-hold:refunded:acme:b7ab3446be4ef895d0c3deee77e8069e','refunded',NULL,NULL,NULL,NULL,'budgetstore','single-node',1,1741608000000000,1,'reconciled',1,0,NULL,'captured','reconciled',NULL,NULL,NULL,NULL,1741608000000000,'acme','acme/team',NULL,'{"held":{"cost":9},"realized":{"cost":4},"unaccounted":{}}');
INSERT INTO "budgetstore_holds" VALUES(80,'budget-hold:reaped:search:0','reaped','search',0,50,500,'budgetstore','single-node',1,1741608000000000,1,'reconciled',1,1,'consumed','captured','reconciled',20,20,0,1741608001000000,1741611600000000,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_holds" VALUES(82,'budget-hold:late:search:0','late','search',0,50,500,'budgetstore','single-node',1,1741608000000000,1,'reconciled',1,0,'consumed','captured','reconciled',20,8,0,1741608001000000,1741611600000000,'acme','acme/team',NULL,NULL);
INSERT INTO "budgetstore_holds" VALUES(84,'budget-hold:late-release:search:0','late-release','search',0,50,500,'budgetstore','single-node',1,1741608000000000,1,'reversed',1,0,'returned','captured','reconciled',20,0,0,1741608001000000,1741611600000000,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_holds" VALUES(86,'tree-hold:reaped:acme:b7ab3446be4ef895d0c3deee77e8069e','reaped',NULL,NULL,NULL,NULL,'budgetstore','single-node',1,1741608000000000,1,'reconciled',1,1,NULL,'captured','reconciled',NULL,NULL,NULL,1741608001000000,1741611600000000,'acme','acme/team',NULL,'{"held":{"cost":4},"realized":{"cost":4},"unaccounted":{}}');
INSERT INTO "budgetstore_holds" VALUES(88,'tree-hold:reaped-unused:acme:b7ab3446be4ef895d0c3deee77e8069e','reaped-unused',NULL,NULL,NULL,NULL,'budgetstore','single-node',1,1741608000000000,1,'released',0,1,NULL,'authorized','released',NULL,NULL,NULL,1741608001000000,1741611600000000,'acme','acme/team',NULL,'{"held":{"cost":4},"realized":{},"unaccounted":{}}');
INSERT INTO "budgetstore_holds" VALUES(89,'tree-hold:late:acme:b7ab3446be4ef895d0c3deee77e8069e','late',NULL,NULL,NULL,NULL,'budgetstore','single-node',1,1741608000000000,1,'reconciled',1,0,NULL,'authorized','released',NULL,NULL,NULL,1741608001000000,1741611600000000,'acme','acme/team',NULL,'{"held":{"cost":4},"realized":{"cost":3},"unaccounted":{}}');
INSERT INTO "budgetstore_holds" VALUES(90,'budget-hold:orphan:search:0','orphan','search',0,50,500,'budgetstore','single-node',1,1741608000000000,1,'reversed',0,1,'returned','reversed','reversed',20,0,0,NULL,1741611600000000,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_holds" VALUES(91,'budget-hold:known-orphan:search:0','known-orphan','search',0,50,500,'budgetstore','single-node',1,1741608000000000,1,'reconciled',1,1,'consumed','captured','reconciled',20,11,0,NULL,1741611600000000,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_holds" VALUES(93,'budget-hold:displaced:once:0','displaced','once',0,1,10,'budgetstore','single-node',1,1741608000000000,1,'reconciled',1,0,'unaccounted','reversed','reversed',10,2,4,NULL,1741611600000000,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_holds" VALUES(106,'budget-hold:successor:once:0','successor','once',0,1,10,'budgetstore','single-node',1,1741611600000000,1,'reconciled',1,0,'consumed','captured','reconciled',8,8,0,NULL,1741611600000000,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_holds" VALUES(114,'tree-hold:used:moved:ea1c6cb9ebf393a342645d40f55c5215','used',NULL,NULL,NULL,NULL,'budgetstore','single-node',1,1741694400000000,1,'reconciled',1,0,NULL,'captured','reconciled',NULL,NULL,NULL,NULL,1741694400000000,'moved','moved',NULL,'{"held":{"cost":110},"realized":{"cost":110},"unaccounted":{}}');
INSERT INTO "budgetstore_holds" VALUES(121,'budget-hold:open:search:0','open','search',0,50,500,'budgetstore','single-node',1,1741694400000000,1,'open',0,0,'reserved','authorized','exposed',20,0,0,1741694460000000,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_holds" VALUES(122,'budget-hold:open-captured:search:0','open-captured','search',0,50,500,'budgetstore','single-node',1,1741694400000000,1,'open',1,0,'consumed','captured','exposed',20,0,0,NULL,NULL,'acme','acme/team',NULL,NULL);
INSERT INTO "budgetstore_holds" VALUES(124,'budget-hold:open-part:search:0','open-part','search',0,50,500,'budgetstore','single-node',1,1741694400000000,1,'open',0,0,'reserved','authorized','exposed',15,0,0,1741780800000000,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_holds" VALUES(127,'tree-hold:open:acme:b7ab3446be4ef895d0c3deee77e8069e','open',NULL,NULL,NULL,NULL,'budgetstore','single-node',1,1741694400000000,1,'open',0,0,NULL,'authorized','exposed',NULL,NULL,NULL,1741694460000000,NULL,'acme','acme/team','["a:b%3A ''c'' \"d\" \\ é日本#2","moved"]','{"held":{"cost":10,"tokens":20},"realized":{},"unaccounted":{}}');
INSERT INTO "budgetstore_holds" VALUES(128,'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e','open-retried',NULL,NULL,NULL,NULL,'budgetstore','single-node',1,1741694400000000,2,'reversed',1,0,NULL,'reversed','reversed',NULL,NULL,NULL,NULL,1741694400000000,'acme','acme/team',NULL,'{"held":{"cost":1},"realized":{},"unaccounted":{}}');
INSERT INTO "budgetstore_holds" VALUES(131,'tree-hold:open-retried:acme:b7ab3446be4ef895d0c3deee77e8069e#2','open-retried',NULL,NULL,NULL,NULL,'budgetstore','single-node',1,1741694400000000,1,'open',1,0,NULL,'captured','exposed',NULL,NULL,NULL,1741695000000000,NULL,'acme','acme/team',NULL,'{"held":{"cost":1},"realized":{},"unaccounted":{}}');
INSERT INTO "budgetstore_holds" VALUES(134,'budget-hold:owned:search:0','owned','search',0,50,500,'primary','budgetstore-e2ca338b8752593a57f37e26a8e827c4',2,1741694400000000,1,'reconciled',1,0,'consumed','captured','reconciled',20,1,0,NULL,1741694400000000,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_holds" VALUES(137,'budget-hold:adopted:search:0','adopted','search',0,50,500,'primary','budgetstore-e2ca338b8752593a57f37e26a8e827c4',2,1741694400000000,1,'open',1,0,'consumed','captured','exposed',20,0,0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "budgetstore_holds" VALUES(139,'budget-hold:theirs:search:0','theirs','search',0,50,500,'worker','lease:1',1,1741694400000000,1,'open',1,0,'consumed','captured','exposed',20,0,0,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE budgetstore_journal (
	id INTEGER NOT NULL, 
	last_position BIGINT DEFAULT 0 NOT NULL, 
	numbered_through BIGINT DEFAULT 0 NOT NULL, 
	prunes BIGINT DEFAULT 0 NOT NULL, 
	pruned_position BIGINT DEFAULT 0 NOT NULL, 
	pruned_through BIGINT DEFAULT 0 NOT NULL, 
	CONSTRAINT pk_budgetstore_journal PRIMARY KEY (id), 
	CONSTRAINT ck_budgetstore_journal_one_row CHECK (id = 1)
);
INSERT INTO "budgetstore_journal" VALUES(1,109,109,2,19,19);
CREATE TABLE budgetstore_pruned_ids (
	digest TEXT NOT NULL, 
	CONSTRAINT pk_budgetstore_pruned_ids PRIMARY KEY (digest)
)
 WITHOUT ROWID

;
INSERT INTO "budgetstore_pruned_ids" VALUES('239d8792da07e7806994c4ab6307a9a8');
INSERT INTO "budgetstore_pruned_ids" VALUES('3ec6dafaf0da87865ba6605ddc1355b8');
INSERT INTO "budgetstore_pruned_ids" VALUES('4a605f6c0d811891eeade24f69df218c');
INSERT INTO "budgetstore_pruned_ids" VALUES('8d9d3c0274d05dd48cc422d98b623f23');
INSERT INTO "budgetstore_pruned_ids" VALUES('a29b34c08d94727777486f422d6bf58f');
INSERT INTO "budgetstore_pruned_ids" VALUES('cfdd773f92c6dedb949d8f607158fa9d');
INSERT INTO "budgetstore_pruned_ids" VALUES('ed87fb22d6268cd567d3bf19b608a921');
CREATE TABLE budgetstore_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT budgetstore_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "budgetstore_version" VALUES('0004');
CREATE INDEX ix_budgetstore_accounts_grant ON budgetstore_accounts (capability_id, grant_index);
CREATE INDEX ix_budgetstore_holds_disposition ON budgetstore_holds (disposition, commit_index) WHERE disposition <> 'reconciled';
CREATE INDEX ix_budgetstore_holds_expiry ON budgetstore_holds (reserved_until, commit_index) WHERE closed_at IS NULL AND reserved_until IS NOT NULL;
CREATE INDEX ix_budgetstore_holds_grant ON budgetstore_holds (capability_id, commit_index) WHERE capability_id IS NOT NULL;
CREATE INDEX ix_budgetstore_events_hold ON budgetstore_events (hold_id) WHERE event_id NOT BETWEEN hold_id || ':' AND hold_id || ';';
CREATE INDEX ix_budgetstore_events_refused ON budgetstore_events (allowed, commit_index) WHERE NOT allowed;
CREATE INDEX ix_budgetstore_events_kind ON budgetstore_events (kind, commit_index) WHERE kind NOT IN ('authorize', 'capture', 'reconcile');
CREATE INDEX ix_budgetstore_events_grant ON budgetstore_events (capability_id, commit_index) WHERE capability_id IS NOT NULL;
CREATE INDEX ix_budgetstore_holds_tree ON budgetstore_holds (root, commit_index) WHERE root IS NOT NULL;
CREATE INDEX ix_budgetstore_holds_also ON budgetstore_holds (admitted_at) WHERE also_under IS NOT NULL;
CREATE INDEX ix_budgetstore_events_tree ON budgetstore_events (root, commit_index) WHERE root IS NOT NULL;
CREATE INDEX ix_budgetstore_events_position ON budgetstore_events (position) WHERE position IS NOT NULL;
COMMIT;
