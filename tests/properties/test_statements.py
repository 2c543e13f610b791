"""Statements add up, agree with the other reads, and do not depend on how history is stored."""

from collections import Counter
from dataclasses import astuple, replace
from datetime import timedelta
from io import StringIO
from zoneinfo import ZoneInfo

import pytest

from budgetstore import Allowance, BudgetStore, LineKind
from tests.properties.comparing import assert_same
from tests.properties.histories import BUDGETS, CHANGES, EXTRAS, SECOND, SPENDING, ZONES, Author
from tests.properties.player import Player, figures
from tests.properties.test_idle_equals_active import HARMLESS, Restless
from tests.properties.test_prune_changes_nothing import Pruning

STEPS = SPENDING | CHANGES | EXTRAS | {"consume": 14, "credit": 8, "revoke": 2, "look": 0}
STEPS |= {"report": 0, "late_usage": 4, "seats": 2, "statement": 3}
MICROSECOND = timedelta(microseconds=1)


class Billing(Author):
    """Calls are spread over days. Packs have prices, and allowances have seats and postpaid use."""

    periods = (("day", "week"), ("day", "month"), ("week", "month"), ("month", "year"))
    allowances = (0, 20, 100, 200, 300, 1000)

    def __init__(self, seed):
        super().__init__(seed)
        self.began = self.now

    def choose_shapes(self):
        return [("Allowance", {"per": per}) for per in (self.short, self.long, None)]

    def term(self, kind, shape):
        term = super().term(kind, shape)
        term.options.update(self.some(0.3, per_seat=True))
        if shape["per"]:
            term.options.update(self.some(0.4, postpaid=self.pick(50, 500)))
        return term

    def within(self, periods):
        return super().within(min(periods, 12))  # so that a statement has few lines

    def wait(self):
        if self.chance(0.3):
            self.now += self.random.randint(1, 60) * timedelta(hours=1)
        else:
            super().wait()

    def instant(self):
        earlier = self.began + (self.now - self.began) * self.random.random()
        return self.pick(earlier, earlier, self.pick(*self.steps).at)

    def purchase(self, call, **options):
        price = self.some(0.7, price=self.pick(7, 999)) if call == "credit" else {}
        super().purchase(call, **options, **price)

    def revoke(self):
        if self.purchases:
            budget, name = self.pick(*self.purchases)
            self.add("take_back", budget, name=name, **self.some(0.4, amount=10, debt=True))

    def late_usage(self):
        name = f"h{next(self.ids)}"
        self.settled[name] = self.cost()
        self.add("late_usage", self.budget(), name=name, cost=self.settled[name], at=self.instant())

    def seats(self):
        change = self.pick({"seats": self.pick(1, 2, 5)}, {"restart": True})
        self.add("renew", self.budget(), plan=self.anns_plan, **change)

    def stumble(self):
        self.add("stumble", self.budget(), ahead=self.within(5))

    def statement(self):
        since, until = sorted([self.instant(), self.instant()])
        self.add("statement", self.budget(), since=since, until=until, tz=self.pick(*ZONES))

    def close_the_books(self):
        self.wait()
        for budget in BUDGETS:
            self.add("statement", budget)
        self.add("credit_report", "all", by=self.pick("day", "week", "month"), tz=self.pick(*ZONES))
        return self.steps


class Accountant(Player):
    def __init__(self, url, seen, new_url):
        super().__init__(url, seen)
        self.new_url, self.refunds = new_url, Counter()

    def create(self, path, **options):
        """A call is free while its budget has no allowance, so each keeps an empty one."""
        always = Allowance(0, per=timedelta(days=360))
        own = {} if "if_exists" in options else {"limits": {"cost": always}}
        super().create(path, **options, **own)

    def late_usage(self, path, name, cost, at):
        self.hold_ids[name] = (
            self.budget(path).record({"cost": cost}, request_id=name, at=at).hold_id
        )

    def take_back(self, path, name, **options):
        self.budget(path).revoke(name, **options)

    def renew(self, path, plan, **options):
        self.budget(path).set_plan(plan, **options)

    def refund(self, name, down_to):
        before = self.store.hold(self.hold_ids[name])
        super().refund(name, down_to)
        self.refunds[before.hold_id] += charged(before) - charged(self.store.hold(before.hold_id))

    def statement(self, path, **asked):
        found = self.budget(path).statement("cost", **asked)
        self.seen.update(line.kind.value for line in found.lines)
        # A refund's request id goes with its hold, which may be pruned, and was made up anyway.
        refunds = "refunded", "billed"
        lines = [replace(n, request_id=None) if n.kind in refunds else n for n in found.lines]
        return {"opening": found.opening, "lines": [*map(astuple, lines)], "closing": found.closing}

    def credit_report(self, _, **asked):
        return {"rows": [*map(figures, self.store.credit_report("cost", **asked))]}

    def audit(self, path, cut, tz):
        budget = self.budget(path)
        whole, balance = budget.statement("cost", tz=tz), budget.balance("cost")
        before = budget.statement("cost", until=cut, tz=tz)
        after = budget.statement("cost", since=cut, tz=tz)
        assert whole.opening == before.opening == 0
        assert whole.closing == sum(lot.remaining for lot in balance.lots) - balance.debt
        assert whole.closing == after.closing == balance.net
        assert before.closing == after.opening == budget.balance("cost", at=cut - MICROSECOND).net
        assert by_day(whole.lines) == by_day([*before.lines, *after.lines])
        for each in (whole, before, after):
            assert each.opening + sum(line.amount for line in each.lines) == each.closing
            assert [line.at for line in each.lines] == sorted(line.at for line in each.lines)
        for line in whole.lines:
            self.seen[line.kind.value] += 1
            assert line.amount * SIGNS.get(line.kind, line.amount) > 0, line
        used = {day: -n for (day, kind), n in by_day(whole.lines).items() if kind == "used"}
        assert used == self.charged_by_day(budget, tz)

    def charged_by_day(self, budget, tz):
        rows, days = budget.spending(by="day", tz=tz), Counter()
        for row in rows:
            days[row.key[0].date()] += row.amounts.get("cost", 0) + row.owed.get("cost", 0)
        for hold in self.store.holds(budget=budget):
            days[hold.admitted_at.astimezone(ZoneInfo(tz)).date()] += self.refunds[hold.hold_id]
        return +days

    def audit_report(self, _, by, since, tz):
        report = self.store.credit_report("cost", by=by, since=since, tz=tz)
        budgets = [*map(self.store.budget, self.paths)]
        starts = [row.starts_at for row in report]
        for row, until in [*zip(report, [*starts[1:], None], strict=True)][-6:]:
            theirs = [each.statement("cost", since=row.starts_at, until=until) for each in budgets]
            assert row.opening == sum(each.opening for each in theirs)
            assert row.closing == sum(each.closing for each in theirs)
            for kind in LineKind:
                lines = (line for each in theirs for line in each.lines if line.kind == kind)
                assert getattr(row, kind) == sum(line.amount for line in lines), (row, kind)
        balances = [each.balance("cost") for each in budgets]
        lots = [lot for each in balances for lot in (*each.lots, *each.upcoming) if lot.price]
        total = self.store.credit_report("cost", by="year").total
        assert total.deferred == sum(lot.price * lot.remaining // lot.amount for lot in lots)
        assert total.paid - total.earned == total.deferred
        self.seen["revenue"] += total.earned > 0

    def move_out(self, _):
        def reads():
            return [*map(self.statement, self.paths), self.credit_report("all", by="week")]

        before = reads()
        self.store.export_to(exported := StringIO())
        with self.new_url() as url, BudgetStore(url, clock=self.clock) as self.store:
            self.store.import_from(StringIO(exported.getvalue()))
            assert reads() == before


SIGNS = {"granted": 1, "credited": 1, "refunded": 1, "used": -1, "revoked": -1}


def charged(hold):
    return hold.realized.get("cost", 0) + hold.owed.get("cost", 0)


def by_day(lines):
    sums = Counter()
    for line in lines:
        sums[line.at.date(), line.kind] += line.amount
    return sums


@pytest.fixture
def play(lend, budgetstore_db, seen):
    def play(history):
        with lend(budgetstore_db) as url:
            answers = Accountant(url, seen, lambda: lend(budgetstore_db)).play(history)
        for step, answer in zip(history, answers, strict=True):
            if step.call in ("audit", "audit_report", "move_out", "statement", "credit_report"):
                assert answer.get("error") in (None, "Skipped"), (step, answer)
        return answers

    return play


def test_statements_add_up_and_agree_with_every_other_read(hunt):
    def write(seed):
        author = Billing(seed)
        author.write(40, STEPS | {"statement": 0, "stumble": 2})
        author.wait()
        for budget in BUDGETS:
            author.add("audit", budget, cut=author.instant(), tz=author.pick(*ZONES))
        by, tz = author.pick("day", "week", "month"), author.pick(*ZONES)
        author.add("audit_report", "all", by=by, since=author.instant(), tz=tz)
        author.add("move_out", "all")
        return author.steps

    must_see = [*map(str, LineKind), "revenue", "late_usage", "renew", "hold across a reset"]
    hunt(write, lambda history, play: play(history), usually=8, must_see=must_see)


def without(calls):
    """A check that leaving these calls out of a history changes no statement or report."""

    def check(history, play):
        kept = [
            (step, answer)
            for step, answer in zip(history, play(history), strict=True)
            if step.call not in calls and answer != {"error": "HistoryPrunedError"}
        ]
        steps = [step for step, _ in kept]
        assert_same(steps, with_them=[answer for _, answer in kept], without=play(steps))

    return check


def test_an_idle_customer_has_the_statement_of_an_active_one(hunt):
    class Active(Restless, Billing):
        def take_own_instant(self):
            """A plan that is defined at a reset's very instant is either before it or after."""
            self.now += SECOND
            super().take_own_instant()

    def write(seed):
        author = Active(seed)
        author.write(28, STEPS)
        return author.close_the_books()

    hunt(write, without(HARMLESS), usually=5, must_see=["credit_nothing", "used", "lapsed"])


def test_pruning_changes_no_statement(hunt):
    class Pruned(Pruning, Billing):
        pass

    def write(seed):
        author = Pruned(seed)
        author.write(30, STEPS | {"prune": 6})
        author.prune()
        return author.close_the_books()

    hunt(write, without(["prune"]), usually=5, must_see=["pruned hold", "used", "credited"])
