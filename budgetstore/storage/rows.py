"""State to records and back.

A field that has a column of its own name needs nothing here. Only those that are spread over
several columns, or packed into one, are spelt out.
"""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from functools import lru_cache
from operator import itemgetter
from typing import Any, Generic, TypeVar, get_args

from msgspec import Struct, structs

from budgetstore import models
from budgetstore.rules.core import wallets
from budgetstore.rules.core.merging import parsed_limits
from budgetstore.rules.core.state import (
    NOTHING,
    Account,
    Checkpoint,
    Counter,
    Entry,
    Fence,
    GrantUsage,
    Hold,
    Node,
    Quantities,
)
from budgetstore.rules.core.terms import NO_PLANS, Revision, restored_terms, stored_terms
from budgetstore.storage.tables import Record, Table
from budgetstore.values import ids
from budgetstore.values.grants import DEFAULT_AUTHORITY, Authority, GrantTerms
from budgetstore.values.paths import Place, place_of
from budgetstore.values.vocabulary import EventKind, InvocationState, MonetaryState

State = TypeVar("State", bound=Struct)
Row = Sequence[Any]  # as a driver gives it


class RowKind(Generic[State]):
    """`spread` gives the columns that are not fields, and `gather` the fields that are not."""

    def __init__(
        self,
        model: type[models.Base],
        state: type[State],
        spread: Callable[[State], Record] = lambda _: {},
        gather: Callable[[Record], dict[str, Any]] = lambda _: {},
        gathered: tuple[str, ...] = (),
    ) -> None:
        self._state, self._spread, self._gather = state, spread, gather
        table = Table(model, None)
        plain = [
            field
            for field in structs.fields(state)
            if field.name in table.columns and field.name not in gathered
        ]
        nullable = {c.name for c in model.__table__.columns if c.nullable}
        names = [field.name for field in plain]
        self._required = [name for name in names if name not in nullable]
        self._documents = [name for name in names if name in table.documents]
        self._optional = [
            name for name in names if name in nullable and name not in self._documents
        ]
        self._absent = dict.fromkeys(self._optional) | dict.fromkeys(self._documents, NOTHING)
        self._in_order = itemgetter(*state.__struct_fields__)
        self._amounts = [field.name for field in plain if field.type == Quantities]
        self._words = [
            (field.name, {None: None} | {word.value: word for word in kind})
            for field in plain
            for kind in (field.type, *get_args(field.type))
            if isinstance(kind, type) and issubclass(kind, Enum)
        ]

    def record(self, state: State) -> Record:
        record = self._spread(state)
        for name in self._required:
            record[name] = getattr(state, name)
        for name in self._optional:
            if (value := getattr(state, name)) is not None:
                record[name] = value
        for name in self._documents:
            if value := getattr(state, name):
                record[name] = value
        return record

    def state(self, record: Record) -> State:
        fields = {**self._absent, **record, **self._gather(record)}
        for name in self._amounts:
            if len(fields[name]) > 1:  # rules go by name, and PostgreSQL orders keys by length
                fields[name] = dict(sorted(fields[name].items()))
        for name, words in self._words:
            fields[name] = words[fields[name]]
        return self._state(*self._in_order(fields))


# Stored, so a word keeps its digit for good.
_INVOCATION = {"absent": 0, "authorized": 1, "denied": 2, "captured": 3, "reversed": 4}
_MONETARY = {"none": 0, "exposed": 1, "released": 2, "reversed": 3, "reconciled": 4}
DIGITS = {
    (i, m): 10 * _INVOCATION[i] + _MONETARY[m] for i in InvocationState for m in MonetaryState
}
_LANES = {digits: lanes for lanes, digits in DIGITS.items()}

USAGE = ("invocation_count", "exposed", "realized", "owed")
USAGE_AFTER = tuple(f"{name}_after" for name in USAGE)
_NO_CAPS = (None, None, None)


def _parties(
    account: str, authority: Authority, grant: GrantTerms | None, place: Place | None, *, caps: bool
) -> Record:
    """The columns by which a hold or an event says whose it is."""
    record: Record = {"account": account}
    if authority is not DEFAULT_AUTHORITY and authority != DEFAULT_AUTHORITY:
        record["authority"] = [authority.authority_id, authority.lease_id, authority.epoch]
    if grant:
        record["capability_id"], record["grant_index"] = grant.capability_id, grant.grant_index
        if caps and grant[3:] != _NO_CAPS:
            record["caps"] = [*grant[3:]]
    if place:
        record["root"], record["budget"] = place.root, place.path
    return record


_authority = lru_cache(maxsize=256)(Authority)


@lru_cache(maxsize=4096)
def _grant(capability_id: str, grant_index: int, *caps: int | None) -> GrantTerms:
    account = ids.grant_account(capability_id, grant_index)
    return GrantTerms(account, capability_id, grant_index, *caps)


def _gather_parties(record: Record) -> dict[str, Any]:
    authority, capability_id = record.get("authority"), record.get("capability_id")
    return {
        "authority": _authority(*authority) if authority else DEFAULT_AUTHORITY,
        "grant": capability_id
        and _grant(capability_id, record["grant_index"], *record.get("caps", _NO_CAPS)),
    }


def _usage(record: Mapping[str, Any], names: tuple[str, ...]) -> GrantUsage | None:
    count, exposed, realized, owed = names
    if count not in record:
        return None
    return record[count], record[exposed], record[realized], record.get(owed, 0)


def _spread_account(account: Account) -> Record:
    capability_id, grant_index = ids.grant_of(account.account)
    record: Record = dict(zip(USAGE, account.usage or (), strict=False))
    if capability_id is not None:
        record["capability_id"], record["grant_index"] = capability_id, grant_index
    return record


def _spread_hold(hold: Hold) -> Record:
    places = hold.places
    first = places[0] if places else None
    record = _parties(hold.account, hold.authority, hold.grant, first, caps=True)
    record["lanes"] = DIGITS[hold.lanes]
    if len(places) > 1:
        record["also_under"] = [place.path for place in places[1:]]
    return record


def _gather_hold(record: Record) -> dict[str, Any]:
    paths = (record["budget"], *record.get("also_under", ())) if "budget" in record else ()
    return _gather_parties(record) | {
        "places": tuple(map(place_of, paths)),
        "lanes": _LANES[record["lanes"]],
    }


def _spread_entry(entry: Entry) -> Record:
    admits = entry.kind is EventKind.AUTHORIZE
    record = _parties(entry.account, entry.authority, entry.grant, entry.place, caps=admits)
    record["lanes"] = 100 * DIGITS[entry.before] + DIGITS[entry.after]
    if entry.usage:
        record.update(zip(USAGE_AFTER, entry.usage, strict=True))
    return record


def _gather_entry(record: Record) -> dict[str, Any]:
    before, after = divmod(record["lanes"], 100)
    return _gather_parties(record) | {
        "event_id": record.get("event_id")
        or ids.usual_event(record["kind"], record["hold_id"], record["hold_index"]),
        "place": place_of(record["budget"]) if "budget" in record else None,
        "before": _LANES[before],
        "after": _LANES[after],
        "usage": _usage(record, USAGE_AFTER),
    }


def _spread_node(node: Node) -> Record:
    place = node.place
    parent = {"parent_id": place.ancestors[-1].id} if place.ancestors else {}
    names = {"account": place.account, "budget_id": place.id, "name": place.name}
    record: Record = {**names, **parent, "path": place.path, "limits": node.stored_limits}
    if node.wallets:
        record["wallets"] = wallets.stored(node.wallets)
    if terms := stored_terms(node.terms):
        record["terms"] = terms
    if node.terms.plan is not None:
        record["plan"] = node.terms.plan
    return record


def _gather_node(record: Record) -> dict[str, Any]:
    stored, terms = record["limits"], restored_terms(record.get("terms"))
    return {
        "place": place_of(record["path"]),
        "stored_limits": stored,
        "wallets": wallets.restored(record.get("wallets", {})),
        "limits": parsed_limits(stored, terms),
        "terms": terms,
    }


FENCE = RowKind(models.FenceRow, Fence, gather=lambda _: {"plans": NO_PLANS})
ACCOUNT = RowKind(
    models.AccountRow, Account, _spread_account, lambda r: {"usage": _usage(r, USAGE)}
)
HOLD = RowKind(models.HoldRow, Hold, _spread_hold, _gather_hold, ("authority", "lanes"))
EVENT = RowKind(models.EventRow, Entry, _spread_entry, _gather_entry, ("authority",))
BUDGET = RowKind(models.BudgetRow, Node, _spread_node, _gather_node, ("limits", "wallets", "terms"))
PLAN = RowKind(models.PlanRow, Revision)
COUNTER = RowKind(models.CounterRow, Counter)
CHECKPOINT = RowKind(models.CheckpointRow, Checkpoint)


def shortened(event: Record, hold: Hold | None) -> Record:
    """An event's record as it is stored: with its hold's index in place of a usual id."""
    if hold and event["event_id"] == ids.usual_event(
        event["kind"], hold.hold_id, hold.commit_index
    ):
        del event["event_id"]
        event["hold_index"] = hold.commit_index
    return event
