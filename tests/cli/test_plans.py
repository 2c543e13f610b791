def test_plans_are_defined_listed_and_shown_in_status(cli):
    assert cli("plans") == "No plans yet.\n"
    cli("define-plan seat cost=50/rolling-5h")
    said = cli("define-plan pro cost=1000/month runs=3/concurrent --each-child seat")
    assert said == "Plan pro is at revision 1, with cost=1000/month runs=3/concurrent.\n"
    cli("define-plan seat cost=60/rolling-5h")
    assert "cost=60/rolling-5h" in cli("plans") and "cost=50" not in cli("plans")
    assert [plan["revision"] for plan in cli.json("plans --history")] == [1, 1, 2]
    cli("create acme --plan pro --tz Asia/Tokyo --anchor 2027-01-20")
    assert cli("set-plan acme seat --at 2999-01-01").startswith("acme is on plan seat from 2999")
    assert "pro" in cli("status") and "then seat" in cli("status")
    [acme] = cli.json("status")["budgets"]
    assert (acme["plan"], acme["tz"], acme["anchor"]) == ("pro", "Asia/Tokyo", "2027-01-20")
    said = cli("set-plan acme --none")
    assert said == "acme is on no plan. That leaves it unlimited in: cost, runs.\n"
    assert cli("set-plan acme --none") == "Already done; nothing changed.\n"


def test_a_budget_is_suspended_and_resumed(cli):
    cli("create acme cost=5")
    assert cli("suspend acme --reason unpaid") == "Suspended acme.\n"
    assert "(suspended)" in cli("status")
    assert cli("resume acme") == "Resumed acme.\n"
    assert "(suspended)" not in cli("status")


def test_mistakes_are_named(cli):
    cli("create acme")
    assert "no plan 'gold'" in cli.error("set-plan acme gold")
    assert "NAME or --none" in cli.error("set-plan acme")
    assert "no plan 'gold'" in cli.error("create beta --each-child gold")


def test_seats_are_set_and_shown(cli):
    said = cli("define-plan team cost=100/allowance-month runs=2/concurrent --per-seat")
    assert "cost=100/allowance-month (per-seat) runs=2/concurrent (per-seat)" in said
    cli("create acme --plan team --seats 3")
    assert cli("set-seats acme 5") == "acme has 5 seats.\n"
    assert cli("set-seats acme 5") == "Already done; nothing changed.\n"
    said = cli("set-plan acme team --seats 1 --at 2999-01-01")
    assert said.startswith("acme is on plan team with 1 seat from 2999")
    assert "team with 5 seats, then team with 1 seat at" in " ".join(cli("status").split())
    assert "seats: 5" in cli("events")
    said = cli("set-limits acme runs=4/concurrent --not-per-seat")
    assert said.endswith("cost=100/allowance-month (per-seat) runs=4/concurrent\n")
    [acme] = cli.json("status")["budgets"]
    left = {name: each["remaining"] for name, each in acme["resources"].items()}
    assert (acme["seats"], acme["next_seats"], left) == (5, 1, {"cost": 500, "runs": 4})
    assert "seats must be an int from 0 up" in cli.error("create beta --seats -1")


def test_a_restart_happens_once_and_an_older_move_is_ignored(cli):
    cli("define-plan pro cost=100/month")
    cli("create acme")
    assert "needs an `event_id` or an `as_of`" in cli.error("set-plan acme pro --restart")
    upgrade = "set-plan acme pro --restart --as-of 2020-01-02"
    assert cli(upgrade) == "acme is on plan pro.\n"
    assert cli(upgrade) == "Already done; nothing changed.\n"
    assert cli("set-plan acme --none --as-of 2020-01-01").startswith("Ignored: acme has had")
    [acme] = cli.json("status")["budgets"]
    assert acme["plan"] == "pro" and acme["anchor"]
    assert "cause: restart" in cli("events") and "as of: 2020-01-02" in cli("events")
