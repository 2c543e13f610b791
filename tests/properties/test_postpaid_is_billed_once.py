"""Each unit that no lot paid for is on one invoice, and no invoice passes its cap.

`verify`, which ends each history, checks that a call's draws add up to its charge. So no unit is
both postpaid and paid by a lot.
"""

from tests.properties.histories import BUDGETS, CHANGES, EXTRAS, SPENDING, Author
from tests.properties.metered import RECORDS, Metered

CAP = 70


class Overspending(Metered, Author):
    allowances = (0, 20, 50)
    postpaid_caps = (0, CAP, CAP, CAP, CAP)

    def choose_shapes(self):
        return [("Allowance", {"per": per}) for per in (self.short, self.long, self.length * 2)]


def write(seed):
    author = Overspending(seed)
    author.write(40, SPENDING | CHANGES | EXTRAS | RECORDS | {"refund": 6, "top_up": 0})
    author.wait()
    for budget in BUDGETS:
        author.add("books", budget)
    return author.steps


def check(history, play):
    for step, books in zip(history, play(history), strict=True):
        if "invoices" in books:
            assert sum(books["invoices"]) + books["running"] == books["postpaid"], (step, books)
            assert all(0 < each <= CAP for each in books["invoices"]), (step, books)


def test_postpaid_is_billed_once(hunt):
    must_see = ["invoice line", "record", "refund", "set_calendar", "hold across a reset"]
    hunt(write, check, usually=10, must_see=must_see)
