"""All that a store's public reads give, as JSON, with only the fields that the release had."""

from collections.abc import Mapping
from dataclasses import is_dataclass, replace
from datetime import date, timedelta

FIELDS_0_1 = {
    "Authority": "authority_id lease_id epoch",
    "Usage": "capability_id grant_index invocation_count exposed realized",
    "Denial": "scope resource requested limit consumed reserved remaining resets_at",
    "Decision": "allowed hold_id event_id commit_index usage denial",
    "HoldRecord": """hold_id request_id commit_index capability_id grant_index budget also
        disposition captured reaped remaining realized unaccounted admitted_at reserved_until
        closed_at authority""",
    "Event": """commit_index event_id kind allowed recorded_at hold_id capability_id grant_index
        budget exposure realized unaccounted usage denial invocation_state_before
        invocation_state_after monetary_state_before monetary_state_after authority details""",
    "Window": "scope per starts_at resets_at limit top_up consumed reserved unaccounted remaining",
    "ResourceSnapshot": "limit per consumed reserved unaccounted remaining resets_at windows",
    "Snapshot": "path resources cancelled deadline",
}
ADDED_IN_0_2 = {
    "Usage": "owed",
    "Denial": "owed reason retry_at kind per blockers",
    "Decision": "warnings",
    "HoldRecord": "owed tags",
    "Event": "owed tags request_id admitted_at also key",
    "Window": "owed kind enforced",
    "ResourceSnapshot": "owed balance",
    "Snapshot": "suspended plan next_plan next_plan_at each_child tz anchor",
    "Balance": "available reserved debt lots upcoming",
    "Lot": "id request_id amount remaining carried priority starts expires",
    "Plan": "name revision defined_at limits each_child",
    "Limit": "amount per tz anchor alert_at rolling enforce",
    "Allowance": "amount per tz anchor rollover priority alert_below",
    "Concurrent": "amount",
    "SpendingRow": "key calls refusals amounts unaccounted",
}
FIELDS_0_2 = {
    record: f"{FIELDS_0_1.get(record, '')} {ADDED_IN_0_2.get(record, '')}"
    for record in FIELDS_0_1 | ADDED_IN_0_2
}


def plain(value, known=FIELDS_0_1):
    if is_dataclass(value):
        fields = {name: getattr(value, name) for name in known[type(value).__name__].split()}
        if type(value).__name__ == "Denial" and fields.get("blockers"):
            # A refusal may be its own only blocker.
            fields["blockers"] = [replace(each, blockers=()) for each in value.blockers]
        return {name: plain(field, known) for name, field in fields.items() if field is not None}
    if isinstance(value, Mapping):
        return {key: plain(each, known) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each, known) for each in value]
    if isinstance(value, timedelta):
        return value.total_seconds()
    return value.isoformat() if isinstance(value, date) else value


def reads(store):
    budgets, snapshots, histories = store.budgets(), [], []
    for budget in budgets:
        budgets += budget.children()
        snapshots.append(budget.snapshot())
        histories += [budget.history(name) for name in sorted(snapshots[-1].resources)]
    holds = store.holds()
    return plain(
        {
            "usages": store.usages(),
            "holds": holds,
            "events": store.events(),
            "events_by_hold": [
                [event.commit_index for event in store.events(hold_id=hold.hold_id)]
                for hold in holds
            ],
            "snapshots": snapshots,
            "histories": histories,
        }
    )


def reads_0_2(store, *, without, since):
    """Each section is a mapping, so that a figure can be named by the keys that lead to it."""
    budgets = [budget for budget in store.budgets() if budget.path != without]
    for budget in budgets:
        budgets += budget.children()
    snapshots = {budget.path: budget.snapshot() for budget in budgets}
    holds = [hold for hold in store.holds() if hold.budget != without]
    events = [event for event in store.events() if event.budget != without]
    rows = store.spending(by="budget", since=since)
    sections = {
        "usages": {f"{each.capability_id}:{each.grant_index}": each for each in store.usages()},
        "holds": {str(hold.commit_index): hold for hold in holds},
        "events": {str(event.commit_index): event for event in events},
        "events_by_budget": {
            path: [event.commit_index for event in store.events(budget=path)] for path in snapshots
        },
        "plans": {f"{plan.name}:{plan.revision}": plan for plan in store.plans(history=True)},
        "limits": {budget.path: budget.limits() for budget in budgets},
        "snapshots": snapshots,
        "histories": {
            each.path: {name: each.history(name) for name in snapshots[each.path].resources}
            for each in budgets
        },
        "spending": {str(row.key[0]): row for row in rows if row.key != (without,)},
    }
    return plain(sections, FIELDS_0_2)


def changed(then, now, path=()):
    """What `now` has wherever it differs from `then`, by the keys and positions that lead there."""
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        then, now = dict(enumerate(then)), dict(enumerate(now))
    if not (isinstance(then, dict) and isinstance(now, dict)):
        return {} if then == now else {path: now}
    found = {}
    for key in then | now:
        found |= changed(then.get(key), now.get(key), (*path, key))
    return found
