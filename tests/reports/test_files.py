"""A tag stays text in a spreadsheet and in a chart."""

import io
import sys
from datetime import timedelta
from xml.etree import ElementTree

import pytest

from budgetstore import InvalidInputError

pytestmark = pytest.mark.budgetstore_db("sqlite")


def labels_of(report, tmp_path, **options):
    report.plot(tmp_path / "chart.svg", **options)
    texts = ElementTree.parse(tmp_path / "chart.svg").iterfind(".//{*}text")
    return ["".join(text.itertext()) for text in texts]


def test_pandas_reads_the_csv_and_no_cell_is_a_formula(org, tmp_path):
    import pandas as pd  # here, or every pytest worker would spend a second on it

    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\uff1d1", "'=1"]
    plain = ["Zoë, 東京", 'say "a";=1', "two\r\nlines"]
    for value in (*formulas, *plain):
        org.consume({"cost": 1, "calls": 2**58, "=A1": 3}, tags={"é": value})
    org.spending(by=["day", "tag:é"]).to_csv(tmp_path / "report.csv")

    assert (tmp_path / "report.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    frame = pd.read_csv(tmp_path / "report.csv", parse_dates=["day"])
    assert [*frame] == [
        *("day", "tag:é", "calls", "refusals", "'=A1", "amount:calls", "cost"),
        *("spent:=A1", "spent:calls", "spent:cost"),
    ]
    assert {*frame["tag:é"]} == {*plain, *(f"'{each}" for each in formulas)}
    assert {*frame["day"]} == {pd.Timestamp(2030, 5, 30)}
    assert {*frame["amount:calls"]} == {2**58}


def test_a_stream_gets_the_csv_with_no_mark(org):
    org.consume({"cost": 5})
    org.spending(by=["hour", "grant"], tz="Asia/Kathmandu").to_csv(stream := io.StringIO())
    assert stream.getvalue().splitlines() == [
        '"hour","grant","calls","refusals","cost","spent:cost"',
        '"2030-05-31T04:00:00+05:45","",1,0,5,5',
    ]


def test_a_charts_labels_are_the_tags_as_they_are(org, tmp_path):
    for value in ("$a_{$", "_hidden", "<b>&\x1b"):
        org.consume({"cost": 1_500, "tokens": 2}, tags={"$\\x$": value})
    org.consume({"cost": 1})
    over_time = labels_of(org.spending(by=["day", "tag:$\\x$"]), tmp_path)
    assert {"$a_{$ (1.5k)", "_hidden (1.5k)", "<b>&\\x1b (1.5k)", "(none) (1)"} < {*over_time}
    assert "cost by day and $\\x$: 4,501 in all" in over_time
    ranked = labels_of(org.spending(by="tag:$\\x$"), tmp_path, resource="tokens")
    assert {"$a_{$", "_hidden", "tokens by $\\x$: 6 in all"} < {*ranked}


def test_a_chart_adds_up_the_smaller_of_many_series(org, budget_clock, tmp_path):
    assert labels_of(org.spending(by="day"), tmp_path) == ["calls by day: 0 in all"]
    for number in range(1, 31):
        org.consume({"cost": number}, tags={"user": f"u{number}"})
        budget_clock.advance(timedelta(hours=5))
    labels = labels_of(org.spending(by=["day", "tag:user"]), tmp_path)
    assert labels[-9:] == ["22 others (253)", *(f"u{n} ({n})" for n in range(23, 31))]
    org.spending(by="hour").plot(stream := io.BytesIO())
    assert stream.getvalue().startswith(b"\x89PNG")


def test_what_cannot_be_written_is_a_clear_error(org, tmp_path, monkeypatch):
    org.consume({"cost": 1})
    report = org.spending(by="day")
    for write, file in [
        (report.to_csv, tmp_path / "missing" / "a.csv"),
        (report.to_csv, io.BytesIO()),
        (report.plot, tmp_path / "missing" / "a.png"),
        (report.plot, tmp_path / "a.docx"),
    ]:
        with pytest.raises(InvalidInputError, match="file"):
            write(file)
    with pytest.raises(InvalidInputError, match=r"'tokens' is not among \['cost'\]"):
        report.plot(tmp_path / "a.png", resource="tokens")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"\[plot\] extra"):
        report.plot(tmp_path / "a.png")


def test_the_csv_gains_exact_decimal_columns_after_its_own(org, budget_store):
    org.spend({"cost": 1, "cost:a": 0, "tokens": 3}).commit({"cost": 1, "tokens": 3})
    org.consume({"cost:a": 2**63 - 1}, tags={"t": "x"})
    org.spending(by="tag:t").to_csv(before := io.StringIO())
    budget_store.define_resource("cost", currency="USD", decimals=9)
    org.spending(by="tag:t").to_csv(after := io.StringIO())
    added = [
        '"decimal:cost","decimal:amount:cost:a","decimal:spent:cost","decimal:spent:cost:a"',
        "0.000000000,9223372036.854775807,0.000000000,9223372036.854775807",
        "0.000000001,0.000000000,0.000000001,0.000000000",
    ]
    lines = zip(before.getvalue().splitlines(), added, strict=True)
    assert after.getvalue().splitlines() == [*map(",".join, lines)]


def test_a_chart_is_in_the_unit_of_its_resource(org, budget_store, tmp_path):
    budget_store.define_resource("spend", currency="USD", decimals=9)
    budget_store.define_resource("cents", currency="EUR", decimals=2)
    org.consume({"spend": 6_796_791_824, "cents": 2}, tags={"model": "large"})
    org.consume({"spend": 1_200}, tags={"model": "tiny"})
    report = org.spending(by=["day", "tag:model"])
    over_time = {*labels_of(report, tmp_path, resource="spend")}
    assert {"$0.00", "$7.00", "large ($6.80)", "tiny ($0.0000012)"} < over_time
    assert "spend by day and model: $6.80 in all" in over_time
    ticks = [text for text in labels_of(report, tmp_path, resource="cents") if text[0] == "€"]
    assert ticks == ["€0.00", "€0.01", "€0.02"]
    ranked = labels_of(org.spending(by="tag:model"), tmp_path, resource="spend")
    assert {"$6.80", "$0.0000012"} < {*ranked}
