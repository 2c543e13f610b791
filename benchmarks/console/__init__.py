"""Each page of the console on a large database, while another process spends."""

import random
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from statistics import median

from werkzeug.test import Client

from benchmarks.console import customers
from benchmarks.console.customers import GIANT, ROOT, customer
from benchmarks.console.spender import spending
from benchmarks.harness import DATABASES, Lab, Row, Table, milliseconds, sized, timed
from budgetstore import BudgetStore, Consume
from budgetstore.console import Access, wsgi_app

COPIES = sized(1_000)  # of 100 customers and 1,000 calls
TARGET = 0.3
VIEWS = 9
STAFF = Access(actor="ann", write=True)
PAGES = {
    "Overview, before its totals": "/",
    "Overview, whole": "/?whole=1",
    "Overview, whole, by tag": "/?whole=1&by=tag:model",
    "Customers": "/customers",
    "Customers, a search that finds all": "/customers?q=CUST",
    "Customers, a search that finds one": "/customers?q=07-0001",
    "Customers, fullest first": "/customers?order=use",
    "A budget with a balance": f"/budget?path={customer(5, 1)}",
    "A budget with a tenth of the calls": f"/budget?path={GIANT}",
    "The budget above them all": f"/budget?path={ROOT}",
    "A call": f"/call?id={customers.request_id(0, 1)}",
    "Calls": "/calls",
    "Plans": "/plans",
}
PUBLISHED = {
    "Overview, whole": "The overview",
    "Customers, fullest first": "Customers, fullest first",
    "A budget with a balance": "A customer's page",
}


def _view(store: BudgetStore, address: str, access: Access = STAFF) -> Callable[[], None]:
    client = Client(wsgi_app(store, authorize=lambda _: access, under=ROOT))

    def view() -> None:
        if (response := client.get(address)).status_code != 200:
            raise RuntimeError(f"{address} answered {response.status}")

    return view


def _row(first: float, later: list[float]) -> Row:
    missed = [name for name, s in (("first", first), ("later", max(later))) if s > TARGET]
    target = milliseconds(TARGET) + (f", missed {' and '.join(missed)}" if missed else "")
    return *map(milliseconds, (first, median(later), max(later))), target


def _spend_for_a_day(store: BudgetStore, copies: int) -> None:
    chance = random.Random(1)
    for _ in range(max(1, copies // customers.DAYS)):
        paths = (customers.anyone(chance, copies) for _ in range(customers.CALLS))
        store.apply([Consume(path, {"cost": 1}, tags={"model": "gpt-5"}) for path in paths])


def measure(url: str, copies: int) -> Iterator[Row]:
    with BudgetStore(url) as store:
        views = {name: _view(store, address) for name, address in PAGES.items()}
        views["A customer's own page"] = _view(store, "/", Access(budget=customer(5, 1)))
        with spending(url, copies) as cycles:
            alone = cycles.during_a_pause()
            for name, view in views.items():
                first, *later = (timed(view) for _ in range(1 + VIEWS))
                yield name, *_row(first, later)
            beside = cycles.since_last_asked()
        _spend_for_a_day(store, copies)
        tomorrow = datetime.now(UTC).date() + timedelta(days=1)
        view = _view(store, f"/?whole=1&from={tomorrow - timedelta(days=29)}&to={tomorrow}")
        first, *later = (timed(view) for _ in range(1 + VIEWS))
        yield "Overview, whole, after a day with no viewer", *_row(first, later)
    for name, taken in (("with no viewer", alone), ("during all those views", beside)):
        yield f"A cycle, {name}", "", milliseconds(median(taken)), milliseconds(max(taken)), ""


def console(lab: Lab) -> Table:
    table = Table(["Page", "Database", "First", "Later", "Slowest later", "Target"])
    with lab.migrated("sqlite") as url, BudgetStore(url) as store:
        customers.fill(url, 2)
        if problems := store.verify().problems:
            raise RuntimeError(f"copied rows are not as real ones would be: {problems[0]}")
    for database, title in DATABASES.items():
        with lab.migrated(database) as url:
            customers.fill(url, COPIES)
            for name, *cells in measure(url, COPIES):
                table.add(name, title, *cells)
                if name in PUBLISHED:
                    table.publish(PUBLISHED[name], title, f"{cells[0]}, then {cells[1]}")
    return table
