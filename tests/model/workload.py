"""Drives a database and the model together, and fails as soon as they disagree."""

from random import Random

import budgetstore as lib
from budgetstore.testing import Clock
from tests.model.calls import GRANTS, ORG, OTHER, PATHS, RESOURCES, Calls, answer, figure, moment
from tests.model.model import SECONDS, Model

START = 20_000 * 86_400 - 5_000
FIRST_LIMITS = {
    ORG: {("cost", "day"): 40, ("cost", "lifetime"): 150, ("invocations", "hour"): 3},
    PATHS[1]: {("cost", "hour"): 15, ("tokens", "day"): 20},
    OTHER: {("tokens", "lifetime"): 60},
}
# Each is a method of Workload, listed as often as it should happen.
ACTIONS = (
    *["admit"] * 6,
    *["step"] * 8,
    *["wait", "batch", "replay", "retry"] * 2,
    *["change_a_limit", "top_up", "reap_expired", "reap_orphaned", "prune"],
)


class Workload:
    def __init__(self, url):
        self.clock, self.model = Clock(moment(START)), Model(START)
        self.calls = Calls(self.model)
        self.results = []
        self._sent = []
        self._stores = []
        self.move_to(url)
        for grant in GRANTS:
            caps = {"cost": grant.max_total_cost, "invocations": grant.max_invocations}
            for resource, cap in caps.items():
                self.model.limits[grant.capability_id, resource, "lifetime"] = (cap, ())
        for path in PATHS:
            limits = {}
            for (resource, per), amount in FIRST_LIMITS.get(path, {}).items():
                self.model.limits[path, resource, per] = (amount, (50, 100))
                limit = lib.Limit(
                    amount, per=None if per == "lifetime" else per, alert_at=(50, 100)
                )
                limits.setdefault(resource, []).append(limit)
            parent, _, name = path.rpartition("/")
            make = self.store.budget(parent).child if parent else self.store.create_budget
            make(name, limits=limits)

    def move_to(self, url):
        """Two handles take turns, so that what each remembers goes stale."""
        self.close()
        self._stores = [lib.BudgetStore(url, clock=self.clock) for _ in range(2)]
        self.store = self._stores[0]

    def close(self):
        for store in self._stores:
            store.close()

    def act(self, action, pick):
        self.pick = self.calls.pick = pick
        self.store = pick(self._stores)
        getattr(self, action)()

    def run(self, seed, count, *, without=()):
        pick = Random(seed).choice
        for _ in range(count):
            self.act(pick([each for each in ACTIONS if each not in without]), pick)

    def _check(self, call, result):
        self.results.append(result)
        assert answer(result) == call.expected(), (call, result)
        if call.hold and not call.hold.id:
            call.hold.id = result.id if isinstance(result, lib.Hold) else result.hold_id
        self._sent.append((call, result))

    def _send(self, call):
        self._check(call, call.send(self.store))

    def _a_hold(self):
        kept = [hold for hold in reversed(self.model.holds) if not hold.pruned]
        live = [hold for hold in kept if hold.state == "open" or hold.reaped]
        return self.pick(self.pick((live, live, kept)) or kept or [None])

    def admit(self):
        self._send(self.calls.admission())

    def step(self):
        hold = self._a_hold()
        self._send(self.calls.step(hold) if hold else self.calls.admission())

    def change_a_limit(self):
        self._send(self.calls.limit_change())

    def top_up(self):
        self._send(self.calls.top_up())

    def wait(self):
        self.model.now += self.pick((60, 1, 1_400, 3_600, 86_400))
        self.clock.set(moment(self.model.now))

    def command(self):
        """Any call that can go into a batch."""

        def admission():
            return self.calls.admission(("authorize", "consume"))

        def step():
            hold = self._a_hold()
            return self.calls.step(hold, commands_only=True) if hold else admission()

        makers = (admission, admission, step, step, self.calls.limit_change, self.calls.top_up)
        return self.pick(makers)()

    def batch(self):
        calls = [self.command() for _ in range(self.pick((2, 4, 7)))]
        results = self.store.apply([call.command for call in calls])
        for call, result in zip(calls, results, strict=True):
            self._check(call, result)

    def _journaled(self):
        return [
            (call, first)
            for call, first in reversed(self._sent)
            if isinstance(first, lib.Decision) and call.command
            if first.event_id and (first.allowed or isinstance(call.command, lib.Authorize))
        ]

    def replay(self):
        call, first = self.pick(self._journaled() or [(None, None)])
        if call is None or (call.hold and call.hold.pruned):
            return
        if isinstance(call.command, lib.Commit) and not first.event_id.endswith(":reconcile"):
            return  # its capture closed the hold, and left no settlement to replay
        if isinstance(call.command, lib.Consume) and call.hold.given_back:
            return
        again = call.send(self.store)
        self.results.append(again)
        if isinstance(call.command, lib.Authorize | lib.Capture) and first and call.hold.given_back:
            assert answer(again) == ("InvariantError",)
        elif first or not isinstance(again, lib.DuplicateRequestError):  # a pruned refusal
            assert again == lib.Decision(first.allowed, True, *_recorded(first))

    def retry(self):
        """A `spend` or `reserve` again, under the same request id."""
        if calls := [call for call, _ in reversed(self._sent) if not call.replays]:
            call = self.pick(calls)
            self._send(type(call)(call.real, call.modelled, replays=False))

    def reap_expired(self):
        assert self.store.reap_expired() == self.model.reap_expired()

    def reap_orphaned(self):
        hold, age = self._a_hold(), self.pick((60, 0, 3_600))
        known = {hold: self.calls.amounts(hold)} if hold else {}
        realized = {hold.id: figure(hold, amounts) for hold, amounts in known.items()}
        reaped = self.store.reap_orphaned(realized, older_than=age)
        assert (reaped.reconciled, reaped.reversed) == self.model.reap_orphaned(known, age)

    def prune(self):
        before = self.model.now - self.pick((0, -1, 3_600))
        gone = self.model.prune(before)
        assert self.store.prune(moment(before)).holds == len(gone)
        for call, _ in self._journaled():
            if call.hold in gone:
                again = call.send(self.store)
                assert isinstance(again, lib.DuplicateRequestError | lib.HistoryPrunedError)

    def check_figures(self):
        for grant in GRANTS:
            name, usage = grant.capability_id, self.store.usage(grant)
            cost, calls = self.model.used(name, "cost"), self.model.used(name, "invocations")
            assert (
                usage and (usage.invocation_count, usage.exposed, usage.realized, usage.owed)
            ) == (
                (
                    calls["consumed"] + calls["reserved"],
                    cost["reserved"],
                    cost["consumed"],
                    cost["owed"],
                )
                if any(hold.grant == name for hold in self.model.holds)
                else None
            )
        for path in PATHS:
            shown = self.store.budget(path).snapshot().resources
            for resource in RESOURCES:
                self._check_resource(path, resource, shown.get(resource))

    def _check_resource(self, path, resource, shown):
        lineage = [each for each in PATHS if f"{path}/".startswith(f"{each}/")]
        expected = {
            (key[0], key[2]): (limit, left, used["consumed"], used["reserved"])
            for scope in lineage
            for key, limit, left in self.model.windows(scope, resource, self.model.now)
            for used in [self.model.used(*key)]
        }
        total = self.model.used(path, resource)
        if shown is None:
            assert not expected and not total
            return
        assert expected == {
            (w.scope, w.per): (w.limit, w.remaining, w.consumed, w.reserved) for w in shown.windows
        }
        assert shown.remaining == min((left for _, left, *_ in expected.values()), default=None)
        assert (shown.unaccounted, shown.owed) == (total["unaccounted"], total["owed"])
        if shown.limit is None:
            assert (shown.consumed, shown.reserved) == (total["consumed"], total["reserved"])

    def check_everything(self):
        self.check_figures()
        assert [
            (h.hold_id, h.disposition, h.reaped, h.realized, h.unaccounted)
            for h in self.store.holds()
        ] == [
            (h.id, h.state, h.reaped, figure(h, h.realized), figure(h, h.unaccounted))
            for h in self.model.holds
            if not h.pruned
        ]
        alerts = [_alert(event) for event in self.store.events(kind="threshold")]
        assert sorted(alerts) == sorted(self.model.alerts)
        assert self.store.verify().problems == []


def _recorded(decision):
    return (
        decision.hold_id,
        decision.event_id,
        decision.commit_index,
        decision.usage,
        decision.denial,
    )


def _alert(event):
    details = event.details
    start = int(details["starts_at"].timestamp()) if details["starts_at"] else 0
    window = start // SECONDS[details["per"]]
    return event.budget, details["resource"], details["per"], window, details["percent"]
