import json
import signal
import subprocess
import sys

import pytest

from budgetstore import Grant, Limit

GRANT = Grant("api", max_cost_per_invocation=10, max_invocations=2)


@pytest.fixture
def acme(budget_store):
    acme = budget_store.create_budget("acme", limits={"cost": Limit(100, per="year")})
    acme.child("a").consume({"cost": 50})
    acme.child("b").reserve({"cost": 25}, request_id="open")
    for request_id in "xyz":
        budget_store.authorize(GRANT, request_id)
    return acme


def test_status_draws_the_tree_with_bars_reset_times_and_grants(cli, acme):
    lines = [" ".join(line.split()) for line in cli("status").splitlines()]
    resets_at = f"{acme.snapshot().resources['cost'].resets_at:%Y-%m-%d %H:%M:%S}Z"
    assert lines[1] == f"acme cost/year {'█' * 6}{'▒' * 3}{'·' * 3} 50 25 100 25 {resets_at}"
    assert [line.split(" cost")[0] for line in lines[2:4]] == ["├─ a", "└─ b"]
    assert lines[-1] == "api 0 2 20 0"


def test_columns_line_up_under_wide_characters(cli, budget_store):
    budget_store.create_budget("東京", limits={"cost": 5})
    budget_store.create_budget("oslo", limits={"cost": 1_000})
    assert cli("status").splitlines() == [
        "budget  resource                consumed  reserved  limit   left  resets",
        "oslo    cost      ············         0         0  1,000  1,000",
        "東京    cost      ············         0         0      5      5",
    ]


def test_status_of_a_path_shows_that_subtree_alone(cli, acme):
    shown = cli.json("status acme/a")
    assert [budget["path"] for budget in shown["budgets"]] == ["acme/a"]
    assert shown["budgets"][0]["resources"]["cost"]["consumed"] == 50
    assert shown["grants"] == []


def test_a_cut_listing_says_so(cli, acme):
    assert cli.json("status --limit 2")["truncated"]
    assert not cli.json("status --limit 3")["truncated"]
    assert "--after 2" in cli.run("events --limit 2").stderr


def test_holds_and_events_filter(cli, acme):
    assert [hold["request_id"] for hold in cli.json("holds --open")] == ["open", "x", "y"]
    assert [hold["request_id"] for hold in cli.json("holds --budget acme/b")] == ["open"]
    [refusal] = cli.json("events --refused --capability api")
    assert refusal["denial"]["resource"] == "invocations"
    assert [event["budget"] for event in cli.json("events --kind consume")] == ["acme/a"]
    assert GRANT.hold_id("x") in cli("holds")


@pytest.mark.parametrize("line", ["status", "holds", "events", "status --json", "events --json"])
def test_names_print_as_text(cli, budget_store, line):
    name = "[bold]:smile:\x1b[2J\n\u202e"
    budget_store.create_budget(name, limits={name: 5}).reserve({name: 1}, request_id=name)
    budget_store.authorize(Grant(name), name)
    printed = cli(line, color=True)
    assert "[bold]:smile:" in printed
    assert not {"\x1b", "\u202e"} & set(printed)


def test_an_error_prints_a_name_as_text(cli):
    assert "\\x1b" in cli.error("status", "\x1b[2J")


def test_follow_prints_new_events_and_resumes_from_its_cursor(budget_url, budget_store):
    def follow(*options):
        command = ["-m", "budgetstore", "--url", budget_url, "events", "--follow", "--json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([sys.executable, *command, "--capability=api", *options], **pipes)

    def next_request(follower):
        return json.loads(follower.stdout.readline())["hold_id"].split(":")[1]

    def stop(follower):
        follower.send_signal(signal.SIGTERM)
        return follower.communicate()[1].split("--cursor ")[1].split()[0]

    budget_store.authorize(Grant("api"), "a")
    with follow() as follower:
        assert next_request(follower) == "a"
        budget_store.authorize(Grant("other"), "skipped")
        budget_store.authorize(Grant("api"), "b")
        assert next_request(follower) == "b"
        cursor = stop(follower)
    with follow("--cursor", cursor) as follower:
        budget_store.authorize(Grant("api"), "c")
        # Interrupted in the middle of a page, it repeats that page rather than lose any of it.
        assert next_request(follower) in ("b", "c")
        stop(follower)


def test_importing_the_library_loads_nothing_of_the_command():
    check = (
        "import sys; from budgetstore import *;"
        "print([m for m in ('rich', 'click', 'alembic', 'opentelemetry') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "[]\n"


def test_an_async_applications_url_serves(cli, async_budget_url):
    cli("create acme cost=5")
    for url in (async_budget_url, async_budget_url.replace("+psycopg:", "+asyncpg:")):
        assert "acme" in cli("status --url", url)


def test_status_searches_pages_and_ranks_budgets(cli, budget_store):
    org = budget_store.create_budget("org", limits={"cost": 100})
    for name, used in {"Ann": 1, "Dan": 9, "Eve": 5}.items():
        org.child(name, limits={"cost": 10}).consume({"cost": used})

    def listed(options):
        lines = cli(f"status {options}").splitlines()[1:]
        return [line.split()[0] for line in lines if not line.startswith(" ")]

    assert listed("--search AN") == ["org/Ann", "org/Dan"]
    assert listed("--order use") == ["org/Dan", "org/Eve", "org", "org/Ann"]
    assert "--after org/Dan" in cli.run("status org --depth 2 --limit 2").stderr
    assert listed("org --depth 2 --after org/Dan") == ["org/Eve"]
    assert cli("status --search nobody") == "No such budgets.\n"
