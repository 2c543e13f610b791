"""A year of a small business that sells minutes of transcription, by plan and by the pack.

python examples/subscriptions.py                              # in memory
python examples/subscriptions.py postgresql://host/database   # one with no budgets yet
"""

import sys
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from typing import Any

from budgetstore import Allowance, BudgetExceededError, BudgetStore, Resource, usd
from budgetstore.testing import Clock

PLANS = {
    "free": Allowance(200, per="month"),
    "pro": Allowance(1_000, per="month", rollover=500),
    "team": Allowance(500, per="month", per_seat=True, postpaid=1_000),
}
SEAT_PRICE = {"free": 0, "pro": usd(20), "team": usd(15)}
POSTPAID_MINUTE_PRICE = usd("0.05")
PACK_MINUTES, PACK_PRICE, PACK_LIFE = 1_000, usd(30), timedelta(days=90)

dollars = Resource(decimals=9, currency="USD").format


class Business:
    """The application. Payments, uploads and records have ids, so a repeat is never charged."""

    def __init__(self, store: BudgetStore, clock: Clock) -> None:
        self.store, self.now = store, clock
        # Postpaid minutes by customer and period. docs/postpaid.md keeps these in a table.
        self.invoiced: defaultdict[str, Counter[Any]] = defaultdict(Counter)
        for name, allowance in PLANS.items():
            store.define_plan(name, {"minutes": allowance})

    def sign_up(self, customer: str, plan: str, seats: int = 1) -> None:
        self.store.create_budget(customer, plan=plan, seats=seats, if_exists="keep")

    def upgrade(self, customer: str, plan: str, event: str, seats: int = 1) -> None:
        self.store.budget(customer).set_plan(plan, seats=seats, event_id=event)

    def cancel(self, customer: str) -> None:
        """The customer keeps the month that they have paid for."""
        budget = self.store.budget(customer)
        budget.set_plan("free", at=budget.snapshot().resources["minutes"].resets_at)

    def sell_pack(self, customer: str, payment: str) -> None:
        budget, expires = self.store.budget(customer), self.now() + PACK_LIFE
        budget.credit(
            "minutes", PACK_MINUTES, request_id=payment, price=PACK_PRICE, expires=expires
        )

    def charge_back(self, customer: str, payment: str) -> None:
        """Take back the whole pack. What was already used of it becomes debt."""
        self.store.acting("bank", "chargeback").budget(customer).revoke(payment, debt=True)

    def refund(self, customer: str, request: str, reason: str) -> None:
        [call] = self.store.budget(customer).holds(request_id=request)
        support = self.store.acting("support", reason)
        support.correct(call.hold_id, {"minutes": 0}, event_id=f"refund:{call.hold_id}")

    def transcribe(self, customer: str, minutes: int, request: str) -> bool:
        """Ask first, and charge once the work is done."""
        try:
            with self.store.budget(customer).spend({"minutes": minutes}, request_id=request) as job:
                job.commit({"minutes": minutes})
        except BudgetExceededError:
            return False
        return True

    def record_voicemail(self, customer: str, minutes: int, night: datetime) -> None:
        """This work is already done, so it is never refused, and counts in its own month."""
        request = f"voicemail:{night:%F}"
        self.store.budget(customer).record({"minutes": minutes}, request_id=request, at=night)

    def invoice(self, customer: str) -> list[tuple[str, int]]:
        """Bill the coming month's plan, and all postpaid use that is not on an invoice yet."""
        budget = self.store.budget(customer)
        terms, lines = budget.snapshot(), []
        if terms.plan and (fee := SEAT_PRICE[terms.plan] * terms.seats):
            lines.append((f"{terms.plan} plan x {terms.seats}", fee))

        # A late record or a refund changes a month that has been billed, so bill the difference.
        due = Counter({(p.starts_at, p.resets_at): p.postpaid for p in budget.history("minutes")})
        due.subtract(self.invoiced[customer])
        self.invoiced[customer].update(due)
        for (month, _), minutes in sorted(due.items()):
            if minutes:
                price = minutes * POSTPAID_MINUTE_PRICE
                lines.append((f"{minutes} extra minutes in {month:%B}", price))
        return lines


def on(month: int, day: int) -> datetime:
    return datetime(2027, month, day, tzinfo=UTC)


NEW_YEAR, NEXT_YEAR = on(1, 1), datetime(2028, 1, 1, tzinfo=UTC)
# What each customer asks for on the 7th, 14th, 21st and 28th of every month.
WEEKLY_MINUTES = {"acme": 450, "globex": 200, "initech": 100}
# Acme also has its voicemail transcribed each night. A job reports that the next morning.
NIGHTLY_MINUTES = 10
JOB_IS_DOWN = (on(3, 30), on(3, 31), on(4, 1), on(4, 2))


def news(business: Business, today: datetime) -> str | None:
    """Act on whatever happens today, and say what it was."""
    match f"{today:%F}":
        case "2027-02-02" | "2027-06-05" | "2027-11-05":
            for _ in range(2):  # the payment provider sends its webhook twice
                business.sell_pack("initech", payment=f"payment-{today:%m%d}")
            return f"initech buys {PACK_MINUTES:,} minutes for {dollars(PACK_PRICE)}"
        case "2027-03-10":
            business.upgrade("globex", "pro", event="globex-upgrade")
            return "globex upgrades to pro"
        case "2027-04-03":
            return "the nightly job is back after four days, with usage from March"
        case "2027-06-10":
            business.refund("acme", "upload:2027-05-28", "garbled transcript")
            return "support refunds acme's upload of 28 May"
        case "2027-07-15":
            business.upgrade("acme", "team", event="acme-fifth-seat", seats=5)
            return "acme adds a fifth seat"
        case "2027-08-03":
            business.charge_back("initech", "payment-0605")
            return "initech's bank takes back June's payment"
        case "2027-09-10":
            business.cancel("globex")
            return "globex cancels, and keeps pro until October"
    return None


def live_a_year(business: Business, clock: Clock) -> None:
    business.sign_up("acme", "team", seats=4)
    business.sign_up("globex", "free")
    business.sign_up("initech", "free")
    print("The year, with its invoices. Acme starts on team; globex and initech start on free.")

    refused: Counter[str] = Counter()
    unreported_night = NEW_YEAR + timedelta(hours=23)
    for days in range((NEXT_YEAR - NEW_YEAR).days + 1):
        clock.set(today := NEW_YEAR + timedelta(days=days))
        while unreported_night < today and today not in JOB_IS_DOWN:
            business.record_voicemail("acme", NIGHTLY_MINUTES, unreported_night)
            unreported_night += timedelta(days=1)
        if headline := news(business, today):
            print(f"  {today:%d %b}  * {headline}")
        upload = f"upload:{today:%F}"
        for customer, minutes in WEEKLY_MINUTES.items():
            if today.day == 1:
                for item, price in business.invoice(customer):
                    print(f"  {today:%d %b}  {customer:8}{item:32}{dollars(price):>7}")
            if today.day % 7 == 0 and not business.transcribe(customer, minutes, upload):
                refused[customer] += 1
    counts = ", ".join(f"{customer} {count}" for customer, count in refused.items())
    print(f"  Uploads refused for want of minutes: {counts}")


def print_statement(store: BudgetStore, customer: str, since: datetime, until: datetime) -> None:
    statement = store.budget(customer).statement("minutes", since=since, until=until)
    print(f"\nWhere {customer}'s minutes went, and the balance after each change")
    print(f"  {since:%d %b}  {'opening':16}{statement.opening:7,}")
    for line in statement.lines:
        why = f"  {line.reason} of {line.request_id}" if line.reason else ""
        print(f"  {line.at:%d %b}  {line.kind:9}{line.amount:+7,}{line.balance:7,}{why}")


def print_credit_report(store: BudgetStore) -> None:
    report = store.credit_report("minutes", by="quarter", since=NEW_YEAR, until=NEXT_YEAR)
    rows = [*report, report.total]
    print("\nAll customers' minutes. `credited` is packs, and `billed` is extra (postpaid) use.")
    print(" " * 10, *(f"{name:>8}" for name in ("Q1", "Q2", "Q3", "Q4", "year")))
    kinds = ("granted", "credited", "used", "refunded", "lapsed", "revoked", "billed")
    for name in ("opening", *kinds, "closing"):
        print(f"  {name:8}", *(f"{getattr(row, name):8,}" for row in rows))
    print("Money for packs is deferred until their minutes are used or lapse. Then it is earned.")
    for name in ("paid", "earned", "deferred"):
        print(f"  {name:8}", *(f"{dollars(getattr(row, name)):>8}" for row in rows))


def main(url: str) -> None:
    clock = Clock(NEW_YEAR)  # only so that a year can pass in a second
    with BudgetStore(url, clock=clock) as store:
        store.migrate()
        if store.budgets(limit=1):
            sys.exit("This example reports on every customer, so give it a database with none.")
        live_a_year(Business(store, clock), clock)
        print_statement(store, "initech", since=on(7, 1), until=on(11, 1))
        print_credit_report(store)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "sqlite://")
