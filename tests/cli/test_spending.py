from datetime import UTC, datetime, timedelta

import pytest

pytestmark = pytest.mark.budgetstore_db("sqlite")
ODD = "[b]é\x1b[2J"


@pytest.fixture(autouse=True)
def acme(budget_store, budget_clock):
    budget_clock.set(datetime(2030, 5, 15, 23, tzinfo=UTC))
    acme = budget_store.create_budget("acme", limits={"cost": 10**6})
    for model, cost in (("small", 250), (ODD, 1_500), ("=a=b", 50)):
        acme.child("ann").consume({"cost": cost}, tags={"model": model})
    budget_clock.advance(timedelta(days=1))
    acme.child("bob").consume({"cost": 200}, also=["acme/ann"])
    return acme


def lines_of(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_the_table_ranks_each_period_and_has_bars_and_totals(cli):
    assert lines_of(cli("spending --by tag:model --by day --tz Asia/Tokyo")) == [
        "day model calls cost share",
        f"2030-05-16 [b]é\\x1b[2J 1 1,500 75.0% {'█' * 24}",
        "small 1 250 12.5% ████",
        "=a=b 1 50 2.5% ▊",
        "2030-05-17 (none) 1 200 10.0% ███▏",
        "total 4 2,000",
    ]
    assert lines_of(cli("spending --by tag:model --top 1"))[2] == "(3 others) 3 500 25.0% ████████"
    assert lines_of(cli("spending")) == ["calls cost", "4 2,000"]
    assert cli("spending --by day --tag model=none") == "No calls.\n"


def test_json_csv_and_a_picture(cli, tmp_path):
    assert cli.json("spending --by month --by budget --depth 1 --tag model==a=b") == [
        {
            "key": ["2030-05-01T00:00:00+00:00", "acme"],
            "calls": 1,
            "refusals": 0,
            "amounts": {"cost": 50},
            "unaccounted": {},
            "owed": {},
            "spent": {"cost": 50},
        }
    ]
    written = cli.run("spending --by budget --budget acme/bob --csv").stdout_bytes
    assert written.decode() == (
        '\ufeff"budget","calls","refusals","cost","spent:cost"\r\n"acme/bob",1,0,200,200\r\n'
    )
    assert cli("spending --by day --plot", str(tmp_path / "a.png")) == ""
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_the_table_ranks_by_all_that_was_spent_and_marks_what_is_owed(cli, budget_store):
    small = budget_store.create_budget("small", limits={"cost": 1_000})
    small.spend({"cost": 10}).commit({"cost": 3_000}, overage="charge")
    assert lines_of(cli("spending --by budget --depth 1")) == [
        "budget calls cost unaccounted cost of which owed spent cost share",
        f"small 1 1,000 2,000 2,000 3,000 60.0% {'█' * 8}{'▒' * 16}",
        f"acme 4 2,000 0 0 2,000 40.0% {'█' * 16}",
        "total 5 3,000 2,000 2,000 5,000",
        "█ charged ▒ owed (over the cap, or over its hold)",
    ]
    [row] = cli.json("spending --budget small")
    assert (row["owed"], row["spent"]) == ({"cost": 2_000}, {"cost": 3_000})


def test_csv_in_a_pipe_has_no_terminal_escapes(cli, acme):
    acme.consume({"cost": 1, "\x1b]0;x\x07": 1}, tags={"model": "a\x9b2J\rb\x08"})
    written = cli.run("spending --by tag:model --csv").stdout_bytes.decode("utf-8-sig")
    assert written.replace("\r\n", "").isprintable()
    assert r'"[b]é\x1b[2J"' in written


def test_a_date_begins_in_the_reports_zone(cli):
    assert cli.json("spending --since 2030-05-16")[0]["calls"] == 1
    assert cli.json("spending --since 2030-05-16 --tz Asia/Tokyo")[0]["calls"] == 4


def test_holds_and_events_take_the_same_filters(cli):
    def costs(line):
        return [each["realized"]["cost"] for each in cli.json(line)]

    for command in ("holds", "events --kind consume"):
        assert costs(f"{command} --budget acme/ann --newest-first") == [200, 50, 1_500, 250]
        assert costs(f"{command} --tag model=small") == [250]
        assert costs(f"{command} --since 2030-05-16 --until 2030-05-17") == [200]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("spending --by year", "not 'year'"),
        ("spending --since 2030-02-01 --until 2030-01-01", "is before since"),
        ("spending --since soon", "is not like 2027-01-31"),
        ("spending --tz Nowhere", "IANA time zone"),
        ("spending --tag model", "is not KEY=VALUE"),
        ("spending --tag a=b --tag a=c", "only one value"),
        ("spending --csv --json", "either"),
        ("spending --resource tokens", "is not among"),
        ("events --follow --newest-first", "either"),
    ],
)
def test_a_mistake_is_one_line(cli, line, message):
    assert message in cli.error(line)
