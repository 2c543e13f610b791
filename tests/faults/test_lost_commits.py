"""A connection that is cut at COMMIT, or at the lone guarded write that stands for one."""

from contextlib import contextmanager

import pytest

from budgetstore import (
    BudgetStore,
    ConflictError,
    DuplicateRequestError,
    Grant,
    OutcomeUnknownError,
    StorageError,
)
from budgetstore.work import unit
from tests.faults.client import REQUESTS_PER_TENANT, WRITES, Step
from tests.faults.faces import FACES
from tests.support.processes import run_in_processes
from tests.support.proxy import CommitProxy
from tests.support.waiting import PATIENCE

pytestmark = pytest.mark.budgetstore_db("postgresql")
GRANT = Grant("api", max_total_cost=100)
ALWAYS_REACHED = [step for step in WRITES if step not in (Step.CAPTURE, Step.RECONCILE)]
each_face = pytest.mark.parametrize("face", FACES)
each_path = pytest.mark.parametrize("path", ["guarded", "locked"])


@pytest.fixture
def proxy(budget_url):
    with CommitProxy(budget_url) as proxy:
        yield proxy


@pytest.fixture
def armed(traffic, proxy, budget_store, face, path, monkeypatch):
    """Gives a client at a random step, and a store whose next commit will be cut."""
    client = traffic.client()
    if path == "locked":  # as on a hot account, where no guess survives
        monkeypatch.setattr(unit, "GUARDED_TRIES", 0)

    @contextmanager
    def armed(moment, *, lock_timeout, then_refuse=False):
        cuts = proxy.cuts
        with FACES[face](proxy.url, lock_timeout=lock_timeout) as store:
            if path == "locked":
                client.advance_to(budget_store, traffic.random.choice(ALWAYS_REACHED))
            else:
                warm_up(client, store, traffic.random)
            proxy.arm(moment, then_refuse=then_refuse)
            yield client, store
        assert proxy.cuts == cuts + 1

    return armed


def warm_up(client, store, random):
    """Stop at a call for which the store remembers all that it needs."""
    client.record("skip", (client.request // REQUESTS_PER_TENANT + 1) * REQUESTS_PER_TENANT)
    client.advance_to(store, Step.LIST)
    client.advance_to(store, random.choice(WRITES))


@each_face
@each_path
@pytest.mark.parametrize("moment", ["before", "during", "after"])
def test_the_store_finds_out_and_carries_on(traffic, armed, budget_store, moment):
    for _ in traffic.faults(f"cut {moment} COMMIT", share=20, at_least=2):
        with armed(moment, lock_timeout=PATIENCE) as (client, store):
            client.advance(store)
    assert not any(receipt.decision.replayed for receipt in client.receipts)
    traffic.audit(budget_store)


@each_face
@pytest.mark.parametrize("path", ["guarded"])
def test_a_guarded_write_that_arrives_late_cannot_land(traffic, armed, proxy, budget_store):
    for _ in traffic.faults("delayed COMMIT", share=20, at_least=2):
        with armed("delayed", lock_timeout=PATIENCE) as (client, store):
            client.advance(store)
        [last] = budget_store.events(newest_first=True, limit=1)
        proxy.deliver()
        assert budget_store.events(after=last.commit_index) == []
    traffic.audit(budget_store)


@each_face
@pytest.mark.parametrize("path", ["locked"])
def test_a_commit_that_is_still_on_its_way_is_unknown(traffic, armed, proxy, budget_store):
    for _ in traffic.faults("delayed COMMIT", share=15):
        with (
            armed("delayed", lock_timeout=0.2) as (client, store),
            pytest.raises(OutcomeUnknownError),
        ):
            client.advance(store)
        proxy.deliver()
        client.advance(budget_store)
    traffic.audit(budget_store)


@each_face
@each_path
@pytest.mark.parametrize("moment", ["before", "during", "after", "delayed"])
def test_with_nobody_to_ask_the_outcome_is_unknown_and_a_retry_settles_it(
    traffic, armed, proxy, budget_store, moment
):
    for _ in traffic.faults("cut, then unreachable", share=10):
        with armed(moment, lock_timeout=0.1, then_refuse=True) as (client, store):
            with pytest.raises(OutcomeUnknownError):
                client.advance(store)
            if moment == "delayed":
                proxy.deliver()
            proxy.restore()
            while not client.try_to_advance(store):
                assert client.failures < 1_000
    traffic.audit(budget_store)


@each_face
def test_a_lost_write_stays_lost_when_there_is_no_time_to_retry(proxy, budget_store, face):
    """The store has said that nothing was written, so the delayed write must not land."""
    with FACES[face](proxy.url, lock_timeout=0) as store:
        store.authorize(GRANT, "warm-up", exposure=0)
        proxy.arm("delayed")
        with pytest.raises(StorageError):
            store.authorize(GRANT, "job", exposure=10)
    proxy.deliver()
    assert budget_store.usage(GRANT).exposed == 0


def test_nor_does_a_late_write_make_a_new_tree(proxy, budget_store):
    with BudgetStore(proxy.url, lock_timeout=0) as store:
        store.create_budget("warm-up")
        proxy.arm("delayed")
        with pytest.raises(StorageError):
            store.create_budget("late")
    proxy.deliver()
    assert [each.path for each in budget_store.snapshots()] == ["warm-up"]


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_spend_and_its_commit_each_survive_a_cut(proxy, budget_store, moment):
    with BudgetStore(proxy.url, lock_timeout=PATIENCE) as store:
        proxy.arm(moment)
        with store.spend(GRANT, "job", exposure=10) as hold:
            proxy.arm(moment)
            hold.report(4)
    assert proxy.cuts == 2
    assert [each.kind for each in budget_store.events()] == ["authorize", "capture", "reconcile"]
    assert budget_store.usage(GRANT).committed == 4


def retry(_index, url):
    with BudgetStore(url, lock_timeout=PATIENCE) as store:
        try:
            with store.spend(GRANT, "job", exposure=10):
                return "ran"
        except DuplicateRequestError as error:
            return error.hold_id


@pytest.mark.parametrize(("moment", "bodies"), [("before", 1), ("after", 0)])
def test_eight_retries_of_an_unknown_spend_move_money_once(
    proxy, budget_url, budget_store, moment, bodies
):
    with BudgetStore(proxy.url, lock_timeout=0.1) as store:
        proxy.arm(moment, then_refuse=True)
        with pytest.raises(OutcomeUnknownError) as caught:
            store.spend(GRANT, "job", exposure=10)
    results = run_in_processes(retry, 8, budget_url)
    assert caught.value.request_id == "job"
    assert (results.count("ran"), results.count(caught.value.hold_id)) == (bodies, 8 - bodies)
    assert budget_store.usage(GRANT).committed == 10
    with pytest.raises(ConflictError):
        budget_store.spend(GRANT, "job", exposure=11)


def test_a_claim_whose_commit_is_cut_is_made_once(proxy):
    with BudgetStore(proxy.url, lock_timeout=PATIENCE) as store:
        proxy.arm("after")
        assert store.claim("owner").epoch == 2
        assert store.authorize(GRANT, "job", exposure=1)
    assert proxy.cuts == 1
