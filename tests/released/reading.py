"""All that a store's public reads give, as JSON, with only the fields that the release had."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from datetime import datetime

FIELDS = {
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


def plain(value):
    if is_dataclass(value):
        fields = {name: getattr(value, name) for name in FIELDS[type(value).__name__].split()}
        return {name: plain(field) for name, field in fields.items() if field is not None}
    if isinstance(value, Mapping):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return value.isoformat() if isinstance(value, datetime) else value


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
