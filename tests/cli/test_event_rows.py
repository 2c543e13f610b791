"""A row of `events` says what happened, with its figures."""

from datetime import UTC, datetime

import pytest

from budgetstore import Allowance, BudgetExceededError, EventKind, Grant, Limit
from tests.released.loading import EXPORTS


def rows(cli, options):
    return [" ".join(line.split()) for line in cli(f"events {options}").splitlines()[1:]]


def test_a_refusal_shows_who_refused_and_their_figures(cli, budget_store, budget_clock):
    budget_clock.set(datetime(2027, 1, 10, tzinfo=UTC))
    acme = budget_store.create_budget("acme", limits={"cost": Limit(100, per="month")})
    ann = acme.child("ann", limits={"cost": Limit(120, per="day"), "calls": 5})
    ann.consume({"cost": 90})
    with pytest.raises(BudgetExceededError):
        ann.consume({"cost": 50})
    budget_store.authorize(Grant("api", max_cost_per_invocation=10), "r", exposure=11)
    tree, grant = rows(cli, "--refused")
    assert " consume (refused: cost) acme cost=50 " in tree
    assert tree.endswith(
        "caller: acme/ann; acme has 10 of 100 cost/month left, and 50 was asked; "
        "acme/ann has 30 of 120 cost/day left, and 50 was asked; "
        "exhausted; retry at: 2027-02-01 00:00:00Z"
    )
    assert grant.endswith("has 10 of 10 cost_per_invocation left, and 11 was asked; too_large")


def test_credits_revocations_and_corrections_show_amounts_and_reasons(cli, budget_store):
    acme = budget_store.create_budget("acme", limits={"cost": Allowance(0)})
    acme.credit("cost", 1500, request_id="pack", expires=datetime(2999, 1, 1, tzinfo=UTC))
    hold_id = acme.consume({"cost": 50}).hold_id
    budget_store.correct(hold_id, {"cost": 15}, event_id="refund", reason="billed\x1b[2J twice")
    acme.revoke("pack")
    [credit], [correction], [revoke] = (
        rows(cli, f"--kind {kind}") for kind in ("credit", "correction", "revoke")
    )
    assert "resource: cost; amount: 1,500; request id: pack" in credit
    assert "expires at: 2999-01-01" in credit
    assert "change: cost=-35" in correction
    assert correction.endswith(r"cause: refund; reason: billed\x1b[2J twice")
    assert revoke.endswith("resource: cost; amount: 1,485; request id: pack")


# The kinds that are left out have nothing to add to the other columns.
DETAILS = {
    "authorize": "also: a:b%3A 'c' \"d\" \\ é日本#2, moved; until: 2025-03-11 12:01:00Z",
    "consume": "trial: kinds has 10 of 10 cost/day left, and 25 was asked",
    "release": "reaper: expired",
    "reverse": "reaper: orphaned",
    "reconcile": "unaccounted: cost=30; owed: cost=30",
    "mark_reserved": "until: 2025-03-12 12:00:00Z",
    "grow": "tokens/hour left, and 1,000 was asked",
    "correction": "change: -12; cause: late_figure",
    "budget_created": "limits: cost=100/allowance-month (rollover 50)",
    "budget_suspended": "reason: the invoice is overdue",
    "plan_set": "plan: none; cause: set",
    "plan_scheduled": "plan: free; at: 2025-05-01 00:00:00Z",
    "limits_set": "limits: cost=none/allowance-month",
    "top_up": "resource: tokens; amount: 15; per: 5h",
    "threshold": "resource: cost; below: 200; balance: 150",
    "threshold_armed": "resource: bytes; per: lifetime; percent: 80",
    "free": "amounts: bytes=1,100; owed: bytes=100",
    "free_undone": "amounts: bytes=300",
    "credit": "amount: 90; request id: upcoming",
    "revoke": "resource: tokens; amount: 30; request id: charged-back",
    "debt_paid": "resource: cost; amount: 10",
    "balance": "resource: cost; lapsed: 25",
}


def test_every_kind_of_event_shows_its_details(cli, budget_store):
    budget_store.import_from(EXPORTS["0.2.0"])
    plain = {"capture", "cancel_before_dispatch"}
    plain |= {"budget_cancelled", "budget_resumed", "budget_erased"}
    assert {*DETAILS, *plain} == set(EventKind)
    listed = rows(cli, "")
    for kind, details in DETAILS.items():
        assert any(details in row for row in listed if row.split()[3] == kind), kind


def test_every_event_of_the_first_release_has_a_row(cli, budget_store):
    count = budget_store.import_from(EXPORTS["0.1.0"])
    assert len(rows(cli, "")) == count
