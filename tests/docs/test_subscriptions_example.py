"""What examples/subscriptions.py prints, against figures worked out here from its story."""

import re
import subprocess

import pytest

from budgetstore import BudgetStore
from tests.docs.test_examples import run

MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
DAYS = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]

# Acme uploads 450 four times a month, and has 10 a night. Its fifth seat comes in July.
ACME_USED = [4 * 450 + 10 * days for days in DAYS]
ACME_GRANTED = [4 * 500] * 6 + [5 * 500] * 6
ACME_EXTRA = [max(used - given, 0) for used, given in zip(ACME_USED, ACME_GRANTED, strict=True)]
ACME_UNUSED = [max(given - used, 0) for used, given in zip(ACME_USED, ACME_GRANTED, strict=True)]
# Globex wants 4 x 200 a month, and is on pro from March to September.
GLOBEX_GRANTED = [200] * 2 + [1_000] * 7 + [200] * 3
GLOBEX_USED = [200] * 2 + [800] * 7 + [200] * 3
# Initech wants 4 x 100 a month: 200 from its plan, and 200 from a pack while it has one. The
# allowances of August and September repay the 400 that it had used of the pack charged back.
INITECH_FROM_PACKS = [0, 200, 200, 200, 0, 200, 200, 0, 0, 0, 200, 200]
INITECH_USED = [200, 400, 400, 400, 200, 400, 400, 0, 0, 200, 400, 400]


def test_the_years_figures_follow_from_its_story(empty_url):
    year, statement, report = run("subscriptions.py", empty_url).split("\n\n")
    check_invoices(year)
    check_statement(statement)
    check_credit_report(report)

    globex, initech = 48 - sum(GLOBEX_USED) // 200, 48 - sum(INITECH_USED) // 100
    assert year.endswith(f"minutes: globex {globex}, initech {initech}")


def test_a_database_with_customers_is_left_alone(budget_url):
    with BudgetStore(budget_url) as store:
        store.create_budget("real")
        with pytest.raises(subprocess.CalledProcessError):
            run("subscriptions.py", budget_url)
        assert (store.plans(), store.budgets()) == ([], [store.budget("real")])


def number(text):
    """Read minutes, or dollars as cents."""
    return int(re.sub(r"[$,.]", "", text))


def check_invoices(printed):
    found = re.findall(r"01 (\w+)  (\w+) +(.+?) +(\S+)\n", printed)
    lines = [(month, customer, item, number(price)) for month, customer, item, price in found]

    seats = zip([*MONTHS, "Jan"], [4] * 7 + [5] * 6, strict=True)
    fees = [(month, "acme", f"team plan x {count}", count * 1_500) for month, count in seats]
    fees += [(month, "globex", "pro plan x 1", 2_000) for month in MONTHS[3:9]]
    january, february, march, april, may, june = ACME_EXTRA[:6]
    late = 3 * 10  # the nights of 29, 30 and 31 March
    extras = [
        (invoiced, "acme", f"{minutes} extra minutes in {used}", minutes * 5)
        for invoiced, used, minutes in [
            ("Feb", "January", january),
            ("Mar", "February", february),
            ("Apr", "March", march - late),
            ("May", "March", late),
            ("May", "April", april),
            ("Jun", "May", may),
            ("Jul", "May", -may),  # the refund of 450 cancels all of it
            ("Jul", "June", june),
        ]
    ]
    assert sorted(lines) == sorted(fees + extras)


def check_statement(printed):
    balance = 1_000 - 200  # June's pack, less June's use of it
    expected = [f"01 Jul opening {balance}"]
    for day, kind, amount, why in [
        ("01 Jul", "granted", 200, ""),
        *[(f"{day:02} Jul", "used", -100, "") for day in (7, 14, 21, 28)],
        ("01 Aug", "granted", 200, ""),
        ("03 Aug", "revoked", -1_000, " chargeback of payment-0605"),
        ("01 Sep", "granted", 200, ""),
        ("01 Oct", "granted", 200, ""),
        *[(f"{day:02} Oct", "used", -100, "") for day in (7, 14)],
    ]:
        balance += amount
        expected.append(f"{day} {kind} {amount:+,} {balance:,}{why}")
    assert [" ".join(line.split()) for line in printed.splitlines()[1:]] == expected


def by_quarter(*monthly, sign=1):
    return [sign * sum(sum(each[first : first + 3]) for each in monthly) for first in (0, 3, 6, 9)]


def in_months(**amounts):
    return [amounts.get(month, 0) for month in MONTHS]


def running_totals(changes):
    return [sum(changes[: quarter + 1]) for quarter in range(4)]


def check_credit_report(printed):
    rows = re.findall(r"^  ([a-z]+) (.+)$", printed, re.MULTILINE)
    found = {name: [*map(number, figures.split())] for name, figures in rows}

    cancelled = ACME_EXTRA[4]  # by June's refund; the rest goes back to May's allowance, and lapses
    expired = 1_000 - 3 * 200  # February's pack, in May
    minutes = {
        "granted": by_quarter(ACME_GRANTED, GLOBEX_GRANTED, [200] * 12),
        "credited": by_quarter(in_months(Feb=1_000, Jun=1_000, Nov=1_000)),
        "used": by_quarter(ACME_USED, GLOBEX_USED, INITECH_USED, sign=-1),
        "refunded": by_quarter(in_months(Jun=450)),
        "lapsed": by_quarter(
            [0, *ACME_UNUSED[:11]],  # on the 1st of the next month
            in_months(May=expired, Jun=450 - cancelled),
            # Globex saves 200 a month up to its rollover of 500, and free carries nothing.
            in_months(Jun=3 * 200 - 500, Jul=200, Aug=200, Sep=200, Oct=500 + 200),
            sign=-1,
        ),
        "revoked": by_quarter(in_months(Aug=-1_000)),
        "billed": by_quarter(ACME_EXTRA, in_months(Jun=-cancelled)),
    }
    # A pack's minute costs 3 cents. The chargeback undoes what June and July had earned.
    earned = by_quarter(INITECH_FROM_PACKS, in_months(May=expired, Aug=-400))
    money = {
        "paid": by_quarter(in_months(Feb=3_000, Jun=3_000, Aug=-3_000, Nov=3_000)),
        "earned": [3 * each for each in earned],
    }
    closing = running_totals([*map(sum, zip(*minutes.values(), strict=True))])
    deferred = running_totals([paid - earned for paid, earned in zip(*money.values(), strict=True)])
    assert found == {
        **{name: [*quarters, sum(quarters)] for name, quarters in (minutes | money).items()},
        "opening": [0, *closing[:3], 0],
        "closing": [*closing, closing[3]],
        "deferred": [*deferred, deferred[3]],
    }
