"""A bad file is refused at its line, and leaves the database empty."""

import json
import tracemalloc
from copy import deepcopy
from io import StringIO
from unicodedata import normalize

import pytest

from budgetstore import InvalidExportError
from tests.operations.history import DAY, OPEN_HOLD, everything, exported
from tests.operations.test_moving import VERSION_1

TEXT = VERSION_1.read_text(encoding="utf-8")
LINES = TEXT.splitlines(keepends=True)
RECORDS = [json.loads(line) for line in LINES]
only_once = pytest.mark.budgetstore_db("sqlite")


def line_of(**fields):
    return next(n for n, record in enumerate(RECORDS, 1) if fields.items() <= record.items())


def written(records):
    """Numbered afresh, as by someone who has understood the format."""
    numbered = [records[0], *(record | {"n": n} for n, record in enumerate(records[1:], 2))]
    return "".join(json.dumps(record) + "\n" for record in numbered)


def changed(line, **fields):
    return written(
        [record | fields if n == line else record for n, record in enumerate(RECORDS, 1)]
    )


def records_of(store):
    return [*map(json.loads, exported(store).splitlines())]


def refusal(store, text):
    with pytest.raises(InvalidExportError) as raised:
        store.import_from(StringIO(text))
    assert f"line {raised.value.line}:" in str(raised.value)
    return raised.value


def test_a_file_that_fails_at_its_last_line_leaves_nothing(store):
    empty = exported(store)
    refusal(store, "".join(LINES[:-1]))
    assert exported(store) == empty
    assert store.import_from(VERSION_1) > 0


@only_once
def test_a_file_cut_off_anywhere_is_refused_there(store):
    assert refusal(store, "").line == 1
    for line in range(1, len(LINES)):
        whole = "".join(LINES[:line])
        for text in (whole, whole[:-5]):
            error = refusal(store, text)
            assert (error.line, "cut off" in str(error)) == (line, True)


@only_once
def test_any_line_dropped_repeated_or_swapped_is_refused_there(store):
    for at in range(1, len(LINES) - 1):
        before, (this, following), after = LINES[:at], LINES[at : at + 2], LINES[at + 2 :]
        for middle, line in (
            ([following], at + 1),
            ([following, this], at + 1),
            ([this, this, following], at + 2),
        ):
            assert refusal(store, "".join(before + middle + after)).line == line


@only_once
def test_two_exports_in_one_file_are_refused(store):
    assert refusal(store, TEXT + TEXT).line == len(LINES) + 1


PAID = line_of(kind="reconcile")
OPENED = line_of(hold_id=OPEN_HOLD)
COMPOSITE = ("reserve_invocation", "authorize_cumulative_approval", "reverse_invocation")


@only_once
@pytest.mark.parametrize(
    ("line", "fields", "problem"),
    [
        (1, {"version": 4}, "upgrade budgetstore"),
        (1, {"version": "1"}, "whole number"),
        (1, {"format": "other"}, "header"),
        *[(PAID, {"kind": kind}, "composite") for kind in (*COMPOSITE, "capture_spend")],
        (PAID, {"kind": "gift"}, "no kind of event"),
        (PAID, {"type": "gift"}, "unknown or out of order"),
        (PAID, {"type": None}, "type is missing"),
        (PAID, {"colour": "red"}, "no known field"),
        (PAID, {"monetary_state_after": "released"}, "lane table"),
        (PAID, {"invocation_state_before": "authorized"}, "lane table"),
        (PAID, {"realized": 8}, "usage"),
        (PAID, {"realized": 11}, "less than the realized spend"),
        (PAID, {"exposure": 9}, "does not match"),
        (PAID, {"realized": -1}, "out of range"),
        (PAID, {"realized": 2**63}, "out of range"),
        (PAID, {"realized": 7.0}, "must be int"),
        (PAID, {"realized": True}, "must be int"),
        (PAID, {"commit_index": 1}, "not above"),
        (PAID, {"commit_index": 2**63 - 1}, "commit_index is out of range"),
        (2, {"pruned_through": 2**63 - 1}, "pruned_through is out of range"),
        (2, {"last_position": 2**63 - 1}, "last_position is out of range"),
        (PAID, {"amounts": {}}, "no amounts"),
        (PAID, {"max_total_cost": 5}, "caps is"),
        (PAID, {"event_id": RECORDS[PAID - 2]["event_id"]}, "same id"),
        (PAID, {"event_id": "a\0"}, "NUL"),
        (PAID, {"event_id": "\ud800"}, "surrogate"),
        (PAID, {"event_id": None}, "missing"),
        (PAID, {"hold_id": OPEN_HOLD}, "no earlier event"),
        (OPENED, {"details": {"until": 1.5}}, "whole microseconds"),
        (OPENED, {"details": {"until": 2**62}}, "malformed"),
        (OPENED, {"max_total_cost": 19}, "past its grant's caps"),
        (line_of(type="counter"), {"consumed": 99}, "consumed is 99"),
        (line_of(type="usage"), {"realized": 0}, "realized is 0"),
    ],
)
def test_an_inconsistent_record_is_refused_at_its_line(store, line, fields, problem):
    error = refusal(store, changed(line, **fields))
    assert error.line == line
    assert problem in str(error)


@only_once
@pytest.mark.parametrize("kind", ["journal", "checkpoint", "event", "counter", "usage"])
def test_renumbering_does_not_hide_a_missing_or_repeated_record(store, kind):
    at = line_of(type=kind)
    refusal(store, written(RECORDS[: at - 1] + RECORDS[at:]))
    assert refusal(store, written(RECORDS[:at] + RECORDS[at - 1 :])).line == at + 1


@only_once
def test_an_id_is_known_again_after_it_has_left_memory(store, little_memory):
    last = line_of(type="counter") - 1
    error = refusal(store, changed(last, event_id=RECORDS[line_of(type="event") - 1]["event_id"]))
    assert (error.line, "same id" in str(error)) == (last, True)


@only_once
def test_a_file_that_a_tool_has_rewritten_is_told_how(store):
    assert "one whole object" in str(refusal(store, json.dumps(RECORDS, indent=2)))
    assert "normalised" in str(refusal(store, normalize("NFD", TEXT)))


def places_in(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places_in(value[key], (*path, key))


@only_once
@pytest.mark.parametrize("nonsense", [None, "x", -(2**70)], ids=repr)
def test_nonsense_in_a_nested_field_is_refused_or_harmless(new_store, budget_clock, nonsense):
    budget_clock.advance(DAY)
    store = new_store()
    for *path, last in places_in(RECORDS):
        if len(path) < 2:
            continue
        records = inner = deepcopy(RECORDS)
        for key in path:
            inner = inner[key]
        inner[last] = nonsense
        try:
            store.import_from(StringIO(written(records)))
        except InvalidExportError:
            continue
        assert store.verify().ok, (path, last)
        assert all(everything(store))
        assert store.reap_expired(budget_clock() + DAY) > 0, (path, last)
        store.close()
        store = new_store()


@only_once
@pytest.mark.parametrize(
    ("kind", "fields", "problem"),
    [
        ("authorize", {"account": "grant:other:0"}, "account is"),
        ("authorize", {"caps": [None, "10", 100]}, "a cap"),
        ("authorize", {"caps": [1, 2, 3, 4]}, "malformed"),
        ("authorize", {"authority": ["a", "b", -1]}, "epoch"),
        ("authorize", {"exposure": {"cost": 10, "tokens": 1}}, "only resource"),
        ("authorize", {"tags": {"model": 5}}, "tag"),
        ("reconcile", {"lanes": 99}, "malformed"),
        ("reconcile", {"owed": {"cost": 1}}, "cannot owe more"),
        ("reconcile", {"realized": {"cost": 7.0}}, "out of range"),
        ("reconcile", {"amounts": {}}, "no known field"),
        ("consume", {"exposure": {"cost": 2**63}}, "2**63"),
        ("counter", {"owed": 1}, "owed is 1"),
        ("counter", {"account": "tree:other"}, "account is"),
    ],
)
def test_todays_version_is_checked_as_closely(filled, new_store, kind, fields, problem):
    records = records_of(filled)
    record = next(each for each in records if kind in (each.get("kind"), each.get("type")))
    record |= fields
    error = refusal(new_store(), written(records))
    assert (error.line, problem in str(error)) == (record["n"], True), error


@only_once
def test_a_line_of_millions_of_values_is_refused_before_it_is_parsed(store):
    text = LINES[0] + '{"n":2,"type":"journal","x":[' + "[]," * 10_000_000 + "[]]}\n"
    tracemalloc.start()
    try:
        assert "values" in str(refusal(store, text))
        assert tracemalloc.get_traced_memory()[1] < 8 * len(text)
    finally:
        tracemalloc.stop()


def backwards(pairs):
    return dict(reversed(pairs))


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.replace("\n", "\r\n"),
        "\ufeff" + TEXT,
        "\n" + TEXT.replace("\n", "\n \t\n"),
        TEXT.rstrip(),
        "".join(json.dumps(json.loads(line, object_pairs_hook=backwards)) + "\n" for line in LINES),
        "".join(json.dumps(record, sort_keys=True) + "\n" for record in RECORDS),
    ],
    ids=[
        "crlf",
        "byte-order mark",
        "blank lines",
        "no last newline",
        "keys reversed",
        "keys sorted",
    ],
)
def test_the_ways_that_tools_save_a_file_are_ordinary(store, new_store, tmp_path, saved):
    path, from_stream = tmp_path / "saved.jsonl", new_store()
    path.write_bytes(saved.encode())
    store.import_from(path)
    from_stream.import_from(StringIO(saved, newline=""))
    plain = new_store()
    plain.import_from(VERSION_1)
    for imported in (store, from_stream):
        assert records_of(imported) == records_of(plain)
        assert imported.verify().problems == []


@only_once
def test_blank_lines_count_towards_the_line_number(store):
    assert refusal(store, "\n\n" + changed(PAID, realized=8)).line == PAID + 2


@only_once
@pytest.mark.parametrize(
    ("encoding", "line"), [("utf-16", 1), ("cp1252", line_of(budget="acme/équipe"))]
)
def test_another_encoding_is_named(store, tmp_path, encoding, line):
    path = tmp_path / "saved.jsonl"
    path.write_bytes(TEXT.encode(encoding))
    with pytest.raises(InvalidExportError, match=f"line {line}: .*UTF-8"):
        store.import_from(path)
