"""Exporting one database and importing it into another."""

import json
from io import BytesIO, StringIO
from pathlib import Path

import pytest

from budgetstore import (
    AsyncBudgetStore,
    Authority,
    BudgetStore,
    ConflictError,
    DuplicateRequestError,
    FencedError,
    Grant,
    InvalidInputError,
    TransactionError,
)
from tests.operations.history import DAY, GRANT, OPEN_HOLD, SECOND, everything, exported, traffic

# Written by the first release. Never regenerate it: every later release must import it as it is.
VERSION_1 = Path(__file__).with_name("export_v1.jsonl")


@pytest.fixture(params=["sqlite", "postgresql"])
def target_url(request, new_url):
    return new_url(request.param)


@pytest.fixture
def target(target_url, budget_clock):
    with BudgetStore(target_url, clock=budget_clock) as store:
        yield store


def parsed(text):
    """The two databases keep the keys of nested JSON in different orders."""
    return [*map(json.loads, text.splitlines())]


def test_a_move_changes_nothing_that_can_be_read(filled, target, tmp_path):
    path, written, read = tmp_path / "all.jsonl", [], []
    events = filled.export_to(path, progress=written.append)
    assert target.import_from(str(path), progress=read.append) == events
    assert events == sum(written) == sum(read) == len(filled.events())
    assert everything(target) == everything(filled)
    assert parsed(exported(target)) == parsed(path.read_text(encoding="utf-8"))
    assert target.verify().problems == []


def test_a_long_history_carries_on_after_a_move(workload, target_url, target, little_memory):
    workload.run("before", 100)
    workload.run("unpruned", 40, without=["prune"])
    target.import_from(StringIO(exported(workload.store)))
    workload.move_to(target_url)
    workload.check_everything()
    workload.run("after", 60)
    workload.check_everything()


def test_the_first_format_still_imports_replays_and_settles(store, budget_clock):
    budget_clock.advance(DAY)
    assert store.import_from(VERSION_1) == 19
    usage, team = store.usage(GRANT), store.budget("acme/équipe")
    assert (usage.invocation_count, usage.exposed, usage.realized) == (3, 10, 10)
    assert (team.remaining("cost"), store.budget("ann").snapshot().cancelled) == (9, True)
    assert store.authorize(GRANT, "open").replayed
    assert not store.authorize(GRANT, "refused", exposure=11)
    assert team.consume({"cost": 13, "tokens": 2}, request_id="used", also=["ann"]).replayed
    for request_id in ("pruned", "paid"):
        with pytest.raises(DuplicateRequestError):
            store.spend(GRANT, request_id)
    assert store.attach(OPEN_HOLD).commit(2).usage.realized == 12
    assert store.verify().problems == []


def test_new_indexes_continue_above_even_pruned_ones(store, target, budget_clock):
    last = store.spend(GRANT, "r").commit(3).commit_index
    store.prune(budget_clock() + SECOND)
    assert target.import_from(StringIO(exported(store))) == 0
    assert target.usage(GRANT).realized == 3
    assert target.authorize(GRANT, "next").commit_index > last


def test_importing_again_changes_nothing_even_after_new_work(filled, new_store):
    text, target = exported(filled), new_store()
    target.import_from(StringIO(text))
    target.attach(OPEN_HOLD).commit(1)
    before = exported(target)
    assert target.import_from(StringIO(text)) == 0
    assert exported(target) == before


@pytest.mark.parametrize("pruned", [False, True])
def test_a_database_with_other_data_is_refused(store, new_store, budget_clock, pruned):
    store.spend(GRANT, "r").commit(3)
    if pruned:
        store.prune(budget_clock() + SECOND)
    target = new_store()
    target.spend(GRANT, "other").commit(1)
    before = exported(target)
    with pytest.raises(ConflictError, match="empty"):
        target.import_from(StringIO(exported(store)))
    assert exported(target) == before


def test_a_pruned_export_can_be_imported_again(store, new_store, budget_clock):
    store.spend(GRANT, "r").commit(3)
    store.prune(budget_clock() + SECOND)
    target = new_store()
    for _ in range(2):
        target.import_from(StringIO(exported(store)))
        assert target.usage(GRANT).realized == 3


def test_an_empty_database_moves_too(store, new_store):
    target = new_store()
    assert target.import_from(StringIO(exported(store))) == 0
    assert target.authorize(GRANT, "r")


def test_a_handle_that_saw_the_empty_database_obeys_what_was_imported(filled, new_url):
    url = new_url()
    with BudgetStore(url) as early, BudgetStore(url) as importer:
        assert early.usage(GRANT) is None
        importer.import_from(StringIO(exported(filled)))
        assert not early.authorize(Grant("search", max_invocations=3), "r")


def test_the_fence_stays_behind_and_anyone_may_finish_the_moved_holds(store, budget_url, new_url):
    store.claim("mover")
    hold_id = store.authorize(GRANT, "r").hold_id
    with BudgetStore(budget_url) as outsider, pytest.raises(FencedError):
        exported(outsider)
    with BudgetStore(new_url(), authority=Authority("new", "lease", 1)) as target:
        target.import_from(StringIO(exported(store)))
        assert target.reverse(hold_id).usage.exposed == 0


def test_an_export_under_traffic_is_of_one_instant(store, new_store):
    stream = StringIO()
    with traffic(store) as (keep_busy, _):
        keep_busy()
        events = store.export_to(stream, progress=lambda _: keep_busy())
    stream.seek(0)
    assert new_store().import_from(stream) == events < len(store.events())


@pytest.mark.anyio
async def test_the_async_store_moves_the_same_file(filled, async_budget_store, new_url, tmp_path):
    path = tmp_path / "all.jsonl"
    events = await async_budget_store.export_to(path)
    assert path.read_text(encoding="utf-8") == exported(filled)
    async with AsyncBudgetStore(new_url()) as target:
        assert [await target.import_from(path) for _ in range(2)] == [events, 0]
        assert await target.events() == filled.events()
        assert (await target.verify()).ok


def test_a_failed_export_leaves_the_earlier_one_and_no_litter(filled, tmp_path):
    path = tmp_path / "all.jsonl"
    filled.export_to(path)
    before = path.read_bytes()
    filled.authorize(GRANT, "more")
    with pytest.raises(ZeroDivisionError):
        filled.export_to(path, progress=lambda _: 1 / 0)
    assert ([*tmp_path.iterdir()], path.read_bytes()) == ([path], before)
    filled.export_to(path)
    assert path.read_bytes() != before


@pytest.mark.parametrize("call", ["export_to", "import_from"])
def test_a_failure_in_progress_is_not_blamed_on_the_file(filled, tmp_path, call):
    def progress(_):
        raise BrokenPipeError("the terminal has gone")

    path = tmp_path / "all.jsonl"
    filled.export_to(path)
    with pytest.raises(BrokenPipeError):
        getattr(filled, call)(path, progress=progress)


def test_an_export_replaces_no_other_kind_of_file(store, tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("mine")
    with pytest.raises(InvalidInputError, match="not an export"):
        store.export_to(path)
    assert path.read_text() == "mine"


@pytest.mark.parametrize("call", ["export_to", "import_from"])
def test_an_unusable_file_is_named(filled, tmp_path, call):
    closed, path = StringIO(), tmp_path / "all.jsonl"
    closed.close()
    filled.export_to(path)
    with path.open("r+", encoding="ascii") as narrow:
        for file in (
            tmp_path,
            tmp_path / "no" / "such",
            "a\0b",
            None,
            3,
            BytesIO(),
            closed,
            narrow,
        ):
            with pytest.raises(InvalidInputError) as raised:
                getattr(filled, call)(file)
            assert raised.value.argument == "file"


@pytest.mark.parametrize("call", ["export_to", "import_from"])
def test_neither_call_can_join_a_transaction(store, call):
    with store.engine.connect() as connection, pytest.raises(TransactionError):
        getattr(store.using(connection), call)(StringIO())
