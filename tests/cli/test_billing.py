"""Late usage, postpaid use and part revokes, from the command line."""

import json
from datetime import timedelta

from budgetstore import Allowance
from tests.cli.test_plain_speaking import lines


def test_a_late_record_reaches_the_invoice_of_its_own_period(cli, budget_store, budget_clock):
    budget_clock.advance(timedelta(days=-3))
    cli("define-resource cost --currency USD --decimals 2")
    budget_store.create_budget("acme", limits={"cost": Allowance(1_000, "day", postpaid=500)})
    record = f"record acme cost=12.50 --request-id job --tag k=v --at {budget_clock().isoformat()}"
    assert lines(cli(record)) == ["Recorded cost=$12.50."]
    assert "Recorded" not in cli(record)
    assert lines(cli("history acme cost"))[-1].split()[-3:] == ["$10.00", "$12.50", "$2.50"]
    assert json.loads(cli("history acme cost --json"))[0]["postpaid"] == 250
    assert budget_store.holds()[0].tags == {"k": "v"}


def test_balance_shows_what_is_postpaid(cli):
    cli("create acme cost=100/allowance-month --postpaid 50")
    cli("record acme cost=120 --request-id job")
    assert lines(cli("balance acme cost")) == ["0 available, 0 reserved, 0 debt, 20 postpaid"]


def test_part_of_a_pack_is_revoked_in_its_unit(cli, budget_store):
    cli("define-resource credits --decimals 3")
    cli("create acme credits=0/allowance")
    cli("credit acme credits 10.0 --request-id pack --price 999")
    cli("record acme credits=8.0 --request-id job")
    assert lines(cli("revoke acme pack 1.5")) == ["Revoked 1.500 of pack."]
    cli("revoke acme pack --debt")
    assert budget_store.budget("acme").balance("credits").debt == 8_000
    assert len(budget_store.events(request_id="pack", kind="revoke")) == 2
