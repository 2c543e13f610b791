"""The FastAPI example's endpoints, over real connections to two workers."""

import re

import pytest

from budgetstore import usd
from tests.example_app.serving import statuses
from tests.support.waiting import wait_until


@pytest.fixture
def client(deployment):
    return deployment.client


def sign_up(client, name, dollars):
    form = {"name": name, "email": "someone@example.com", "monthly_dollars": dollars}
    return client.post("/tenants", json=form).status_code


def prompt(words, max_words):
    return {"text": "word " * words, "max_words": max_words}


def settled_usage(client, tenant):
    """A stream is settled just after its last byte."""
    wait_until(lambda: client.get(f"/tenants/{tenant}/usage").json()["reserved"] == 0)
    return client.get(f"/tenants/{tenant}/usage").json()["consumed"] / usd(1)


def test_a_name_that_is_taken_leaves_its_budget_alone(client):
    assert [sign_up(client, "taken", 5), sign_up(client, "taken", 9)] == [201, 409]
    assert client.get("/tenants/taken/usage").json()["remaining"] == usd(5)


def test_a_tenant_whose_budget_cannot_be_made_is_not_made(client, deployment):
    deployment.store.create_budget("clash", limits={"cost": 1})
    assert sign_up(client, "clash", 5) == 409
    with deployment.store.engine.connect() as connection:
        assert ("clash",) not in connection.exec_driver_sql("SELECT name FROM tenants").all()


@pytest.mark.parametrize(
    ("endpoint", "body"), [("completions", '{"text":"WORD WORD"}'), ("streams", "WORD\nWORD\n")]
)
def test_a_call_is_charged_its_real_cost_and_a_refusal_gives_its_figures(client, endpoint, body):
    sign_up(client, endpoint, 5)
    path = f"/tenants/{endpoint}/{endpoint}"
    assert client.post(path, json=prompt(2, max_words=5)).text == body
    assert settled_usage(client, endpoint) == 2

    refusal = client.post(path, json=prompt(2, max_words=4))
    fields = refusal.json()
    assert refusal.status_code == 429
    assert fields.pop("resets_at").endswith("-01T00:00:00+00:00")
    assert fields == {
        "scope": endpoint,
        "resource": "cost",
        "requested": usd(4),
        "limit": usd(5),
        "consumed": usd(2),
        "reserved": 0,
        "remaining": usd(3),
    }


def test_an_unknown_tenant_is_not_unlimited(client):
    assert client.post("/tenants/nobody/completions", json=prompt(1, 1)).status_code == 404


def test_an_invalid_request_costs_nothing(client):
    sign_up(client, "invalid", 5)
    assert client.post("/tenants/invalid/streams", json=prompt(1, 0)).status_code == 422
    assert settled_usage(client, "invalid") == 0


def test_an_idempotency_key_buys_one_call(client):
    sign_up(client, "retries", 5)
    options = {"json": prompt(1, 1), "headers": {"Idempotency-Key": "k"}}
    answers = [client.post("/tenants/retries/completions", **options) for _ in range(2)]
    assert [answer.status_code for answer in answers] == [200, 409]
    assert settled_usage(client, "retries") == 1


def test_a_client_that_leaves_a_stream_pays_for_what_was_generated(client):
    sign_up(client, "leaver", 10_000)
    with client.stream("POST", "/tenants/leaver/streams", json=prompt(10_000, 10_000)) as response:
        lines = response.iter_lines()
        assert [next(lines), next(lines)] == ["WORD", "WORD"]
        assert client.get("/tenants/leaver/usage").json()["reserved"] == usd(10_000)
    assert 2 <= settled_usage(client, "leaver") < 10_000


def test_the_reaper_charges_a_hold_that_a_dead_worker_left(client):
    assert settled_usage(client, "crashed") == 3


def test_two_workers_admit_exactly_the_cap(client, deployment):
    sign_up(client, "busy", 40)

    def call(number):
        endpoint = ["completions", "streams"][number % 2]
        return client.post(f"/tenants/busy/{endpoint}", json=prompt(2, 2))

    assert statuses(call, 80) == {200: 20, 429: 60}
    assert settled_usage(client, "busy") == 40
    assert deployment.store.verify().ok


def test_requests_that_hold_every_pooled_connection_are_all_served_and_charged(client, deployment):
    sign_up(client, "loaded", 10_000)
    path = "/tenants/loaded/completions"
    assert statuses(lambda _: client.post(path, json=prompt(5, 8)), 160) == {200: 160}
    assert settled_usage(client, "loaded") == 160 * 5
    assert len(set(re.findall(rf'<(\d+)> .*{path} HTTP/1.1" 200', deployment.server.log))) == 2
