"""Definitions of resources under races, joined calls, export, import, verify, prune and erase."""

import io
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from budgetstore import (
    AsyncBudgetStore,
    BudgetExceededError,
    BudgetStore,
    ConflictError,
    InvalidExportError,
    InvalidInputError,
    Resource,
)
from budgetstore.models import FenceRow

DEFINED = {"cost": Resource(2, "USD"), "credits": Resource(3)}


@pytest.fixture
def acme(store):
    store.define_resource("credits", decimals=3)
    store.define_resource("cost", currency="USD", decimals=2)
    acme = store.create_budget("acme", limits={"cost": 500})
    acme.consume({"cost": 100})
    return acme


def exported(store):
    store.export_to(out := io.StringIO())
    return out.getvalue()


def test_an_unchanged_definition_writes_nothing(store, acme):
    with store.engine.connect() as connection:
        before = connection.execute(select(FenceRow.__table__)).one()
        connection.rollback()
        for if_exists in ("verify", "keep", "update"):
            store.define_resource("cost", currency="USD", decimals=2, if_exists=if_exists)
        assert connection.execute(select(FenceRow.__table__)).one() == before


def test_a_budgets_store_has_the_definitions(acme):
    assert BudgetStore.of(acme).resources() == DEFINED


def test_a_store_of_the_other_kind_is_refused(acme):
    with pytest.raises(InvalidInputError, match="AsyncBudget"):
        AsyncBudgetStore.of(acme)


def test_racing_definitions_agree_on_one_and_lose_no_other(store, budget_url):
    def define(decimals):
        with BudgetStore(budget_url) as own:
            own.define_resource(f"own-{decimals}", decimals=decimals)
            return own.define_resource("cost", decimals=decimals, if_exists="keep")

    with ThreadPoolExecutor(6) as pool:
        standing = set(pool.map(define, range(6)))
    assert standing == {store.resources()["cost"]}
    assert len(store.resources()) == 7


def test_a_joined_definition_shares_the_transactions_fate(store):
    acme = store.create_budget("acme", limits={"cost": 500})
    for end, message in ((Session.rollback, " 600 was"), (Session.commit, r"\$6.00 was")):
        with Session(store.engine) as session:
            joined = store.using(session).budget("acme")
            BudgetStore.of(joined).define_resource("cost", currency="USD", decimals=2)
            with pytest.raises(BudgetExceededError, match=r"\$6.00 was"):
                joined.consume({"cost": 600})
            end(session)
        with pytest.raises(BudgetExceededError, match=message):
            acme.consume({"cost": 600})


def test_definitions_outlast_prune_and_erase(store, acme, budget_clock):
    budget_clock.advance(timedelta(days=2))
    assert store.prune(budget_clock()).holds == 1
    acme.erase(request_id="e")
    assert store.resources() == DEFINED
    assert store.verify().problems == []


def test_an_import_adds_the_files_definitions_to_those_made_at_start_up(store, acme, new_store):
    copy = new_store()
    copy.define_resource("cost", currency="USD", decimals=2)
    copy.define_resource("bytes", decimals=6)
    assert copy.import_from(io.StringIO(exported(store))) == 2
    assert copy.import_from(io.StringIO(exported(store))) == 0
    assert copy.resources() == DEFINED | {"bytes": Resource(6)}
    assert copy.verify().problems == []


def test_an_import_refuses_to_give_its_amounts_another_meaning(store, acme, new_store):
    copy = new_store()
    copy.define_resource("cost", currency="USD", decimals=9)
    with pytest.raises(ConflictError, match="definition of 'cost' as USD with 2 decimals"):
        copy.import_from(io.StringIO(exported(store)))
    assert (copy.events(), copy.resources()) == ([], {"cost": Resource(9, "USD")})


def test_a_damaged_definition_in_a_file_is_refused_at_its_line(store, acme, new_store):
    copy, records = new_store(), [*map(json.loads, exported(store).splitlines())]
    assert records[3] == {"n": 4, "type": "resource", "name": "credits", "decimals": 3}
    damages = [{"name": "cost"}, {"name": ""}, {"decimals": 19}, {"decimals": None}]
    for damage in [*damages, {"currency": "\x1b[2J"}, {"symbol": "$"}]:
        lines = map(json.dumps, [*records[:3], records[3] | damage, *records[4:]])
        with pytest.raises(InvalidExportError) as caught:
            copy.import_from(io.StringIO("\n".join(lines)))
        assert caught.value.line == 4
    assert copy.resources() == {}


@pytest.mark.parametrize("damaged", ["{", '{"cost": {"decimals": 99}}'])
def test_damaged_definitions_stop_no_call_and_verify_reports_them(store, acme, damaged):
    with store.engine.begin() as connection:
        connection.execute(update(FenceRow).values(resources=damaged, generation=1))
    with pytest.raises(BudgetExceededError, match=" 600 was"):
        acme.consume({"cost": 600})
    [problem] = store.verify().problems
    assert "definitions of resources are malformed" in problem
    store.define_resource("cost", currency="USD", decimals=2)
    assert store.verify().problems == []
