"""State to records and back.

A field that has a column of its own name needs nothing here. Only those that are spread over
several columns, or packed into one, are spelt out.
"""

from collections.abc import Callable, Sequence
from enum import Enum
from functools import cached_property, lru_cache
from typing import Any, Generic, TypeVar, get_args

from msgspec import Struct, structs

from budgetstore import models
from budgetstore.rules.core import wallets
from budgetstore.rules.core.effective_limits import parsed_limits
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
from budgetstore.storage.rows.tables import Record, Table
from budgetstore.storage.rows.unrolling import function
from budgetstore.values import ids
from budgetstore.values.grants import DEFAULT_AUTHORITY, Authority, GrantTerms
from budgetstore.values.paths import Place, place_of
from budgetstore.values.vocabulary import EventKind, InvocationState, MonetaryState

State = TypeVar("State", bound=Struct)
Row = Sequence[Any]  # as a driver gives it


class RowKind(Generic[State]):
    """`spread` gives the columns that are not fields. Each keyword gives a field that is not."""

    def __init__(
        self,
        model: type[models.Base],
        state: type[State],
        spread: Callable[[State], Record] = lambda _: {},
        **gathered: Callable[[Record], object],
    ) -> None:
        self._state, self._spread, self._gathered = state, spread, gathered
        self._documents = Table(model, None).documents
        if homeless := {*state.__struct_fields__} - {*gathered, *model.__table__.columns.keys()}:
            raise TypeError(f"{model.__name__} has no column for {sorted(homeless)}")
        self._nullable = {c.name for c in model.__table__.columns if c.nullable}

    @cached_property
    def record(self) -> Callable[[State], Record]:
        lines = ["record = spread(state)"]
        for name in self._state.__struct_fields__:
            storing = f"record[{name!r}] = state.{name}"
            if name in self._gathered:
                continue
            if name in self._documents:
                lines += [f"if state.{name}: {storing}"]
            elif name in self._nullable:
                lines += [f"if state.{name} is not None: {storing}"]
            else:
                lines += [storing]
        return function("record(state)", [*lines, "return record"], spread=self._spread)

    @cached_property
    def state(self) -> Callable[[Record], State]:
        names: dict[str, Any] = {"State": self._state, "NOTHING": NOTHING, "by_name": _by_name}
        fields = []
        for field in structs.fields(self._state):
            name, value = field.name, f"record[{field.name!r}]"
            if name in self._documents:
                value = f"record.get({name!r}, {'()' if field.default == () else 'NOTHING'})"
            elif name in self._nullable:
                value = f"record.get({name!r})"
            if name in self._gathered:
                names[name], value = self._gathered[name], f"{name}(record)"
            elif field.type == Quantities:
                value = f"by_name(record[{name!r}]) if {name!r} in record else NOTHING"
            elif words := _words(field.type):
                names[name], value = words, f"{name}[{value}]"
            fields.append(value)
        return function("state(record)", [f"return State({', '.join(fields)})"], **names)


def _by_name(amounts: Quantities) -> Quantities:
    """Rules go by name, and PostgreSQL orders keys by length."""
    in_order = len(amounts) < 2 or [*amounts] == sorted(amounts)
    return amounts if in_order else dict(sorted(amounts.items()))


def _words(annotation: Any) -> dict[object, object] | None:
    for kind in (annotation, *get_args(annotation)):
        if isinstance(kind, type) and issubclass(kind, Enum):
            return {None: None} | {word.value: word for word in kind}
    return None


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


_known_authority = lru_cache(maxsize=256)(Authority)


def _authority(record: Record) -> Authority:
    named = record.get("authority")
    return _known_authority(*named) if named else DEFAULT_AUTHORITY


def _grant(record: Record) -> GrantTerms | None:
    if not (name := record.get("capability_id")):
        return None
    index, (calls, each, total) = record["grant_index"], record.get("caps", _NO_CAPS)
    return GrantTerms(ids.grant_account(name, index), name, index, calls, each, total)


def _usage(names: tuple[str, ...]) -> Callable[[Record], GrantUsage | None]:
    count, exposed, realized, owed = names
    return lambda r: (r[count], r[exposed], r[realized], r.get(owed, 0)) if count in r else None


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


def _places(record: Record) -> tuple[Place, ...]:
    if "budget" not in record:
        return ()
    return place_of(record["budget"]), *map(place_of, record.get("also_under", ()))


def _spread_entry(entry: Entry) -> Record:
    admits = entry.kind is EventKind.AUTHORIZE
    record = _parties(entry.account, entry.authority, entry.grant, entry.place, caps=admits)
    record["event_id"] = entry.event_id
    record["lanes"] = 100 * DIGITS[entry.before] + DIGITS[entry.after]
    if entry.usage:
        count, exposed, realized, owed = USAGE_AFTER
        record[count], record[exposed], record[realized], record[owed] = entry.usage
    return record


def _event_id(r: Record) -> str | None:
    return r.get("event_id") or ids.usual_event(r["kind"], r["hold_id"], r["hold_index"])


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


FENCE = RowKind(models.FenceRow, Fence, plans=lambda _: NO_PLANS)
ACCOUNT = RowKind(models.AccountRow, Account, _spread_account, usage=_usage(USAGE))
HOLD = RowKind(
    models.HoldRow,
    Hold,
    _spread_hold,
    authority=_authority,
    grant=_grant,
    places=_places,
    lanes=lambda r: _LANES[r["lanes"]],
)
EVENT = RowKind(
    models.EventRow,
    Entry,
    _spread_entry,
    event_id=_event_id,
    authority=_authority,
    grant=_grant,
    place=lambda r: place_of(r["budget"]) if "budget" in r else None,
    before=lambda r: _LANES[r["lanes"] // 100],
    after=lambda r: _LANES[r["lanes"] % 100],
    usage=_usage(USAGE_AFTER),
)
BUDGET = RowKind(
    models.BudgetRow,
    Node,
    _spread_node,
    place=lambda r: place_of(r["path"]),
    stored_limits=lambda r: r["limits"],
    limits=lambda r: parsed_limits(r["limits"], restored_terms(r.get("terms"))),
    terms=lambda r: restored_terms(r.get("terms")),
    wallets=lambda r: wallets.restored(r.get("wallets", {})),
)
PLAN = RowKind(models.PlanRow, Revision)
COUNTER = RowKind(models.CounterRow, Counter)
CHECKPOINT = RowKind(models.CheckpointRow, Checkpoint)


def shortened(event: Record, hold: Hold | None) -> Record:
    """An event's record as it is stored: with its hold's index in place of a usual id."""
    usual = hold and ids.usual_event(event["kind"], hold.hold_id, hold.commit_index)
    if hold and event["allowed"] and event["event_id"] == usual:  # a refusal has no hold
        del event["event_id"]
        event["hold_index"] = hold.commit_index
    return event
