"""What the clients were told and the provider served, against what the store has."""

from collections import Counter, defaultdict

from tests.faults.client import ALLOWANCE, CALLS, CAPS, EFFECTS, WINDOW, Step
from tests.faults.jobs import BLOCK

MOST = CAPS | {"credits": ALLOWANCE}


def audit(store, clients, served):
    journal = list(everything(store.events))
    receipts = [receipt for client in clients for receipt in client.receipts]
    jobs = {job: notes for client in clients for job, notes in client.jobs.items()}
    require_each_call_once(receipts, journal)
    require_paced(receipts, journal)
    charged = usage_within_caps(receipts)
    charged.update(charges_for(jobs, everything(store.holds), served))
    for tenant in {each.tenant for each in (*receipts, *jobs)}:
        left = store.budget(f"{tenant}/agent").snapshot().resources
        expected = {name: most - charged[tenant, name] for name, most in MOST.items()}
        assert {name: left[name].remaining for name in MOST} == expected, tenant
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
    for step, tenant, decision in receipts:
        if step is Step.PACE and decision:
            instants[tenant].append(admitted_at[decision.commit_index])
    for tenant, times in instants.items():
        times.sort()
        spans = [last - first for first, last in zip(times, times[CALLS:], strict=False)]
        assert all(span >= WINDOW for span in spans), f"overspent: the calls of {tenant}"


def usage_within_caps(receipts):
    """By tenant and resource. A tenant's commit indexes are in the order of its commits."""
    used = Counter()
    for step, tenant, decision in sorted(receipts, key=lambda each: each.decision.commit_index):
        if decision and step in EFFECTS and step is not Step.PACE:
            resource, amount = EFFECTS[step]
            used[tenant, resource] += amount
            assert used[tenant, resource] <= MOST[resource], f"overspent: {resource} of {tenant}"
    return used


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
        resource = "rows" if job.step is Step.LEASE else "tokens"
        had = notes["used"] if job.step is Step.LEASE else bills.pop(job.name, 0)
        paid = sum(h.realized.get(resource, 0) + h.remaining.get(resource, 0) for h in held)
        story = f"{job} had {had} and paid {paid}, with {notes} and {held}"
        if notes["finished"] and not notes["put off"]:
            assert paid == had, f"lost or doubled: {story}"
            assert all(hold.closed_at for hold in held), f"still held: {story}"
        elif job.step is Step.LEASE:
            assert had <= paid <= had + BLOCK, f"lost or doubled: {story}"
        else:
            assert len(held) <= 1, f"doubled: {story}"
            assert had <= paid or (held and "estimated" in held[0].tags), f"lost: {story}"
        charged[job.tenant, resource] += paid
        assert charged[job.tenant, resource] <= MOST[resource], f"overspent: {story}"
    assert not (theirs or bills), "charged or served, and never asked for"
    return charged
