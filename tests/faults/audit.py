"""What the clients were told and the provider served, against what the store has."""

from collections import Counter, defaultdict
from datetime import timedelta
from itertools import pairwise

from tests.faults.client import (
    ALLOWANCE,
    CALLS,
    CAPS,
    INCLUDED,
    PER_SEAT,
    PLENTY,
    POSTPAID,
    WINDOW,
    Step,
)
from tests.faults.jobs import BLOCK, WAIT

MOST = CAPS | {"credits": ALLOWANCE, "runs": PLENTY}
PAYS_IN = {Step.QUEUE: "runs", Step.LEASE: "rows", Step.ASK: "tokens"}


def audit(store, clients, served, anchor):
    journal = list(everything(store.events))
    receipts = [receipt for client in clients for receipt in client.receipts]
    jobs = {job: notes for client in clients for job, notes in client.jobs.items()}
    require_each_call_once(receipts, journal)
    require_paced(receipts, journal)
    require_one_in_a_slot(clients)
    # A clock that is a month ahead spends next month's minutes, until the budget is rewound.
    next_month = anchor + timedelta(days=28)
    early = {e.commit_index for e in journal if e.admitted_at and e.admitted_at > next_month}
    charged, seats = usage_within_caps(receipts, early)
    rewound = {each.tenant for each in receipts if each.decision.commit_index in early}
    charged.update(charges_for(jobs, everything(store.holds), served))
    for tenant in {each.tenant for each in (*receipts, *jobs)}:
        agent = store.budget(f"{tenant}/agent")
        snapshot = agent.snapshot()
        expected = {name: most - charged[tenant, name] for name, most in MOST.items()}
        expected["reports"] = max(0, seats[tenant] * PER_SEAT - charged[tenant, "reports"])
        expected["pages"] = PLENTY  # all were last month's
        assert {name: snapshot.resources[name].remaining for name in expected} == expected, tenant
        assert snapshot.seats == seats[tenant], f"the seats of {tenant}"
        last_month = sum(window.consumed for window in agent.history("pages"))
        assert last_month == charged[tenant, "pages"], f"lost or doubled: pages of {tenant}"
        require_billed(agent, charged[tenant, "minutes"], tenant in rewound)
    assert store.verify().problems == []


def everything(listing):
    after = 0
    while page := listing(after=after):
        yield from page
        after = page[-1].commit_index


def require_each_call_once(receipts, journal):
    def key(each):
        return each.commit_index, each.event_id, each.allowed

    acknowledged = {key(receipt.decision) for receipt in receipts}
    assert len(acknowledged) == len(receipts) > 0
    assert acknowledged - {*map(key, journal)} == set(), "acknowledged, and then lost"
    # A refused consume that went unheard is decided afresh, so it alone may lack a receipt.
    effects = [e for e in journal if e.allowed and (e.hold_id or e.kind == "credit")]
    unheard = [e for e in effects if "job" not in e.tags and key(e) not in acknowledged]
    assert unheard == [], "charged, and never acknowledged"


def require_paced(receipts, journal):
    admitted_at = {event.commit_index: event.admitted_at for event in journal}
    instants = defaultdict(list)
    for step, tenant, decision, _ in receipts:
        if step is Step.PACE and decision:
            instants[tenant].append(admitted_at[decision.commit_index])
    for tenant, times in instants.items():
        times.sort()
        spans = [last - first for first, last in zip(times, times[CALLS:], strict=False)]
        assert all(span >= WINDOW for span in spans), f"overspent: the calls of {tenant}"


def turns_in_slots(clients):
    """The notes of each two jobs that had a tenant's slot one after the other."""
    turns = defaultdict(list)
    for job, notes in (each for client in clients for each in client.jobs.items()):
        if notes["entered"]:
            turns[job.tenant].append(notes)
    for each in turns.values():
        yield from pairwise(sorted(each, key=lambda notes: notes["entered"]))


def waited_for_a_slot(clients):
    return sum(second["asked"] < first["left"] for first, second in turns_in_slots(clients))


def require_one_in_a_slot(clients):
    for first, second in turns_in_slots(clients):
        assert first["left"] < second["entered"], f"overspent: a slot, by {first} and {second}"
    for notes in (notes for client in clients for notes in client.jobs.values()):
        if notes["refused"]:
            assert notes["refused"] - notes["asked"] >= WAIT, f"did not wait: {notes}"


def usage_within_caps(receipts, early):
    """Usage by tenant and resource, and each tenant's seats.

    A tenant's commit indexes are in the order of its commits.
    """
    used, seats = Counter(), defaultdict(lambda: 1)
    for step, tenant, decision, effect in sorted(receipts, key=lambda r: r.decision.commit_index):
        assert decision or step is not Step.RECORD, f"refused: a record of {tenant}"
        if not decision or step in (Step.CAPTURE, Step.MOVE, Step.PACE):
            continue
        resource, amount = effect
        if step is Step.SEAT:
            seats[tenant] = amount
            continue
        used[tenant, resource] += amount
        if step is Step.RECORD or (step is Step.OVERDRAW and decision.commit_index in early):
            continue
        caps = MOST | {"minutes": INCLUDED + POSTPAID, "reports": seats[tenant] * PER_SEAT}
        assert used[tenant, resource] <= caps[resource], f"overspent: {resource} of {tenant}"
    return used, seats


def require_billed(agent, minutes, rewound):
    """Past the allowance, minutes are postpaid up to the cap. Records past that are debt."""
    balance = agent.balance("minutes")
    story = f"{agent.path} used {minutes} minutes, and has {balance}"
    assert balance.available == max(0, INCLUDED - minutes), f"lost or doubled: {story}"
    beyond = max(0, minutes - INCLUDED)
    # Moving the billing day later by over 26 hours starts a new invoice, so add them all up.
    billed = balance.postpaid + sum(period.postpaid for period in agent.history("minutes"))
    assert billed + balance.debt == beyond, f"lost or doubled: {story}"
    assert billed <= POSTPAID, f"billed past the cap: {story}"
    # A rewind turns what a false month paid for into debt.
    assert rewound or billed == min(beyond, POSTPAID), f"not billed: {story}"


def charges_for(jobs, holds, served):
    """A job that finished pays for what it had. One that was cut short may pay for its hold."""
    theirs, bills, charged = defaultdict(list), Counter(), Counter()
    for hold in holds:
        if "job" in hold.tags and hold.disposition != "denied":
            theirs[hold.tags["job"]].append(hold)
    for request in served:
        bills[request.body["user"]] += request.input_tokens + request.output_tokens
    for job, notes in jobs.items():
        held = theirs.pop(job.name, [])
        resource = PAYS_IN[job.step]
        had = notes["used"] + bool(notes["entered"]) + bills.pop(job.name, 0)
        paid = sum(h.realized.get(resource, 0) + h.remaining.get(resource, 0) for h in held)
        story = f"{job} had {had} and paid {paid}, with {notes} and {held}"
        if notes["finished"] and not notes["put off"]:
            assert paid == had, f"lost or doubled: {story}"
            assert all(hold.closed_at for hold in held), f"still held: {story}"
        elif job.step is Step.LEASE:
            assert had <= paid <= had + BLOCK, f"lost or doubled: {story}"
        elif job.step is Step.QUEUE:
            assert had <= paid <= 1, f"lost or doubled: {story}"
        else:
            assert len(held) <= 1, f"doubled: {story}"
            assert had <= paid or (held and "estimated" in held[0].tags), f"lost: {story}"
        charged[job.tenant, resource] += paid
        assert charged[job.tenant, resource] <= MOST[resource], f"overspent: {story}"
    assert not (theirs or bills), "charged or served, and never asked for"
    return charged
