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
