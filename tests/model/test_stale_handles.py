"""Handles with stale memories and uneven clocks take turns, beside a twin that remembers nothing.

Both get the same calls at the same instants, under every kind of limit. Whatever a rule reads that
its guard does not cover makes an answer or a counter differ.
BUDGETSTORE_STALE_SEEDS=0:500 runs more seeds.
"""

import os
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from random import Random
from typing import get_args

import pytest
from sqlalchemy import text

import budgetstore as lib
from budgetstore.testing import Clock
from budgetstore.values.limit_names import parse_name
from budgetstore.values.limits import Declared, Form

SEEDS = range(*map(int, os.environ.get("BUDGETSTORE_STALE_SEEDS", "0:2").split(":")))
STEPS = 150
START = datetime(2030, 1, 1, tzinfo=UTC)
MINUTE = timedelta(minutes=1)
PATHS = ("org", "org/a", "org/b", "person")
GRANT = lib.Grant("api", max_total_cost=150, max_invocations=25)
COUNTERS = text("""
    SELECT budget_id, resource, per, starts_at, ends_at, consumed, reserved, unaccounted, owed,
        top_up, alerted, window_limit
    FROM budgetstore_counters""")


def kinds_of_limit(random):
    return [
        lambda n: lib.Limit(n and 8 * n, alert_at=(20, 50)),
        lambda n: lib.Limit(n, per="minute", alert_at=(50,)),
        lambda n: lib.Limit(n, per=MINUTE),
        lambda n: lib.Limit(n, per=MINUTE, enforce=False),
        lambda n: lib.Limit(n, per=2 * MINUTE),
        lambda n: lib.Limit(n, per=2 * MINUTE, anchor=START + random.choice((0, 1)) * MINUTE),
        lambda n: lib.Limit(n, rolling=MINUTE, alert_at=(80,)),
        lambda n: lib.Limit(n, rolling=10 * MINUTE),
        lambda n: lib.Concurrent(n),
        lambda n: lib.Allowance(n, per="minute", rollover=10, alert_below=(10,)),
    ]


class Calls:
    """Each call is a function of a store, so that it can be made on both databases."""

    paths, resources, ttls = PATHS, ("cost", "cost", "tokens"), (None, 5, 50)

    def __init__(self, random):
        self.random, self.count = random, 0
        self.holds, self.requests, self.gifts = [], [], []
        self.kinds = random.sample(kinds_of_limit(random), random.randint(1, 4))

    def name(self):
        self.count += 1
        return f"n{self.count}"

    def limits(self, amounts=(None, 20, 40, 90)):
        random = self.random
        return {random.choice(self.resources): random.choice(self.kinds)(random.choice(amounts))}

    def amounts(self):
        return {self.random.choice(self.resources): self.random.randint(0, 12) for _ in range(2)}

    def admission(self):
        random, path = self.random, self.random.choice(self.paths)
        again = self.requests and random.random() < 0.15
        if not again:
            self.requests.append((self.name(), path))
        request, path = random.choice(self.requests) if again else self.requests[-1]
        ttl, also = random.choice(self.ttls), random.choice(([], [], [], ["person"]))
        if random.random() < 0.15:
            return lib.SpendGrant(
                GRANT, request, exposure=random.randint(0, 9), budget=path, ttl=ttl
            )
        if random.random() < 0.3:
            return lib.Consume(path, self.amounts(), request_id=request, also=also)
        kind = random.choice((lib.Spend, lib.Reserve))
        return kind(path, self.amounts(), request_id=request, also=also, ttl=ttl)

    def step(self):
        random = self.random
        hold_id, held = random.choice(self.holds[-random.choice((3, 3, 30)) :])
        actual = {name: random.randint(0, 14) for name in held}
        actual = actual["cost"] if hold_id.startswith("budget-hold") else actual
        return random.choice(
            [
                *[lib.Commit(hold_id, actual, overage="charge")] * 3,
                lib.Commit(hold_id, actual),
                random.choice((lib.Reverse, lib.CancelBeforeDispatch))(hold_id),
                lib.Grow(hold_id, self.amounts(), event_id=self.name()),
                lib.Correct(hold_id, actual, event_id=self.name(), reason="refund"),
            ]
        )

    def change(self, now):
        random, path, name = self.random, self.random.choice(self.paths), self.name()
        resource, amount = random.choice(self.resources), random.randint(1, 20)
        soon = random.choice((None, now + random.randint(1, 90) * MINUTE / 60))
        self.gifts.append((path, name))
        return random.choice(
            [
                *[lib.SetLimits(path, self.limits(), event_id=name)] * 2,
                *[lib.TopUp(path, resource, amount, request_id=name)] * 2,
                lib.Credit(path, resource, amount, request_id=name, expires=soon),
                lib.Revoke(*random.choice(self.gifts[-8:])),
                lib.Free(path, {resource: amount}, request_id=name),
                lib.SetPlan(path, random.choice(("p", "q", None)), at=soon, event_id=name),
            ]
        )

    def command(self, now):
        draw = self.random.random()
        if draw < 0.2:
            return self.change(now)
        return self.step() if draw < 0.6 and self.holds else self.admission()

    def next(self, now):
        random, draw = self.random, self.random.random()
        if draw < 0.02:
            name, limits = random.choice("pq"), self.limits((20, 40, 90))
            return lambda store: store.define_plan(name, limits), None
        if draw < 0.03:
            before = now - random.choice((0, 2)) * MINUTE
            return lambda store: store.prune(before), None
        if draw < 0.04:
            return lambda store: store.reap_expired(), None
        if draw < 0.08:
            path = random.choice(PATHS)
            return lambda store: store.budget(path).remaining("cost"), None
        commands = [self.command(now) for _ in range(random.choice((1, 1, 1, 3)))]
        return lambda store: [*map(gist, store.apply(commands))], commands

    def note(self, commands, answers):
        for command, answer in zip(commands, answers, strict=True):
            if hasattr(command, "places") and answer[0] is True and answer[1]:
                self.holds.append((answer[1], command.amounts))


class BalanceCalls(Calls):
    """One budget's balance and little else, so that holds outlast its resets and its plans."""

    paths, resources, ttls = ("org/b",), ("cost",), (3_000, 3_000, 50)

    def __init__(self, random):
        super().__init__(random)
        self.kinds = [
            lambda n: lib.Allowance(n, per="minute", rollover=10, alert_below=(10,)),
            lambda n: lib.Allowance(n, per="minute", rollover=0),
            lambda n: lib.Allowance(n, per=2 * MINUTE, rollover=50),
        ]

    def change(self, now):
        random, [path], name = self.random, self.paths, self.name()
        soon = random.choice((None, now + random.randint(1, 90) * MINUTE / 60))
        credit = lib.Credit(path, "cost", random.randint(1, 20), request_id=name, expires=soon)
        move = lib.SetPlan(path, random.choice("pq"), at=soon, event_id=name)
        return random.choice([credit, move, super().change(now)])


class SeatCalls(Calls):
    """Limits per seat, on budgets that keep changing seats and restarting."""

    def __init__(self, random):
        super().__init__(random)
        self.kinds = [
            lambda n: lib.Limit(n and n // 2, per="minute", alert_at=(50,), per_seat=True),
            lambda n: lib.Allowance(n and n // 2, per="minute", rollover=5, per_seat=True),
            lambda n: lib.Limit(n, per="hour", per_seat=True),
            lambda n: replace(random.choice(kinds_of_limit(random))(n), per_seat=True),
        ]

    def change(self, now):
        random, path, name = self.random, self.random.choice(self.paths), self.name()
        soon = random.choice((None, now + random.randint(1, 90) * MINUTE / 60))
        seats, plan = random.randint(0, 4), random.choice("pq")
        as_of = random.choice((None, now - random.randint(0, 3) * MINUTE))
        return random.choice(
            [
                lib.SetSeats(path, seats, event_id=name),
                lib.SetPlan(path, plan, seats=seats, at=soon, event_id=name),
                lib.SetPlan(path, plan, restart=True, as_of=as_of, event_id=name),
                super().change(now),
            ]
        )


class CalendarCalls(BalanceCalls):
    """A balance with debt and postpaid use, under a zone and a billing day that keep changing."""

    zones = ("UTC", "Asia/Kathmandu", "America/New_York")

    def __init__(self, random):
        super().__init__(random)
        self.kinds = [
            lambda n: lib.Allowance(n and n // 4, per="minute", rollover=10, postpaid=15),
            lambda n: lib.Allowance(n and n // 2, per="hour", postpaid=30),
            lambda n: lib.Allowance(n, per="month", rollover=20, postpaid=40),
        ]

    def change(self, now):
        random, [path] = self.random, self.paths
        earlier = now - random.choice((0, 10, 45, 200, 4_000, 200_000)) * MINUTE / 60
        calendar = random.choice(({"tz": random.choice(self.zones)}, {"anchor": earlier}))
        return random.choice(
            [
                *[lib.CreateBudget("org", if_exists="update", **calendar)] * 2,
                lib.CreateBudget(path, if_exists="update", **calendar),
                lib.Record(path, self.amounts(), request_id=self.name(), at=earlier),
                super().change(now),
            ]
        )


def gist(answer):
    if isinstance(answer, Exception):
        return (type(answer),)
    repeat = answer.replayed, answer.ignored
    return answer.allowed, answer.hold_id, repeat, answer.usage, answer.denial


def counters(store):
    with store.engine.connect() as connection:
        return {tuple(row) for row in connection.execute(COUNTERS) if any(row[5:11])}


def balances(store):
    snapshots = store.snapshots()
    return {(s.path, name): each.balance for s in snapshots for name, each in s.resources.items()}


def outlasted(events):
    """What came between the admission of some hold and a settlement that drew on a balance."""
    admitted, moves, found = {}, 0, set()
    for event in events:
        moves += event.kind == "plan_set"
        minute = (event.recorded_at - START) // MINUTE
        first_minute, moves_before = admitted.setdefault(event.hold_id, (minute, moves))
        if event.kind == "reconcile" and event.details.get("draws"):
            found |= {"a reset"} if first_minute < minute else set()
            found |= {"a move"} if moves_before < moves else set()
    return found


def test_no_kind_of_limit_is_left_out():
    limits = [make(1) for make in kinds_of_limit(Random(0))]
    assert {type(limit) for limit in limits} == set(get_args(Declared))
    assert {parse_name(limit.name)[0] for limit in limits} == set(lib.LimitKind)
    assert {limit.form for limit in limits if type(limit) is lib.Limit} == set(get_args(Form))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("traffic", [Calls, BalanceCalls, SeatCalls, CalendarCalls])
def test_stale_handles_answer_as_one_that_remembers_nothing(budget_url, tmp_path, traffic, seed):
    random, clock = Random(seed), Clock(START)
    calls, now, events = traffic(random), START, []
    pauses = (0, 0, 0.3, 1, 1, 4, 15, 65) * 2 + (700,) * (seed % 2)
    skews = [timedelta(seconds=random.choice((0, 0.5, -2, 3, -20))) for _ in range(3)]
    with ExitStack() as stack:
        handles = [stack.enter_context(lib.BudgetStore(budget_url, clock=clock)) for _ in skews]
        twin = stack.enter_context(lib.BudgetStore(f"sqlite:///{tmp_path}/twin.db", clock=clock))
        twin.migrate()
        first = [calls.limits((20, 40, 90)) for _ in range(6)]
        for store in (handles[0], twin):
            store.define_plan("p", first[0])
            store.define_plan("q", first[1])
            store.create_budget("org", limits=first[2], each_child="p").child("a", limits=first[3])
            store.create_budget("person", limits=first[4])
        for step in range(STEPS):
            now += timedelta(seconds=random.choice(pauses))
            store, skew = random.choice([*zip(handles, skews, strict=True)])
            clock.set(now + skew)
            call, commands = calls.next(now)
            if commands and random.random() < 0.2 and not any(c.dispatches for c in commands):
                with store.engine.connect() as connection:  # which is rolled back
                    call(store.using(connection))
                continue
            twin._executor.context.memory.after_fork_in_child()
            answers = call(store)
            assert answers == call(twin), (step, commands)
            assert counters(store) == counters(twin), (step, commands)
            if commands:
                calls.note(commands, answers)
                events += twin.events(after=events[-1].commit_index if events else 0)
        assert handles[0].verify().problems == []
        assert balances(handles[0]) == balances(twin)
        if traffic is BalanceCalls:
            assert outlasted(events) == {"a reset", "a move"}
