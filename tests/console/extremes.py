"""A store with the longest names, the largest figures and markup wherever users can put text."""

from budgetstore import Allowance, Concurrent, Consume, Grant, Limit

MARKUP = "<img src=x id=planted>\"'&{{7*7}}"
LONG = (MARKUP + "W" * 255)[:255]
PATH = f"{LONG}/{LONG}"
RESOURCE = (MARKUP + "r" * 255)[:120]
HUGE = 2**62


def fill(store):
    store.define_resource("cost", currency="USD", decimals=2)
    tokens = [Limit(HUGE, per="month", alert_at=(50,)), Limit(HUGE, rolling=5400), Concurrent(HUGE)]
    limits = {
        "cost": Allowance(HUGE // 2, per="month", rollover=HUGE // 4, postpaid=HUGE // 8),
        RESOURCE: [*tokens, Limit(1, per="day", enforce=False)],
    }
    store.define_plan(LONG, {"cost": 1})
    store.define_plan(LONG, limits)
    top = store.acting(LONG, MARKUP + "why " * 100).create_budget(LONG, plan=LONG, seats=10**9)
    top.credit("cost", HUGE // 4, request_id="c" + LONG[:-1], price=HUGE)
    child = top.child(LONG, limits={RESOURCE: HUGE - 1})
    amounts = {"cost": HUGE // 3, RESOURCE: HUGE // 10 * 9}
    child.consume(amounts, request_id=LONG, tags={LONG: LONG})
    child.reserve({"cost": HUGE // 9}, request_id="open")
    store.apply([Consume(PATH, amounts, request_id="refused")])
    for name in ("..", "=1+1", "a?b#c%2F d+e", "日本語"):
        store.create_budget(name).consume({"cost": 1})
    grant = Grant(MARKUP, max_cost_per_invocation=5, max_invocations=1)
    with store.spend(grant, "granted") as hold:
        hold.commit(3)
    store.authorize(grant, "not granted")
