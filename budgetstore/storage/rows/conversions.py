"""Converting the rules' state to table rows, and back.

A field of the state is stored in the column of the same name, and needs no code here. This module
spells out only the fields that are spread over several columns, or packed into one.
"""

from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from functools import cached_property, lru_cache
from operator import attrgetter, itemgetter
from typing import Any, Generic, TypeVar, get_args

from msgspec import Struct, structs

from budgetstore import models
from budgetstore.rules.core import wallets
from budgetstore.rules.core.effective_limits import parsed_limits
from budgetstore.rules.core.state import (
    NOTHING,
    Account,
    Counter,
    Fence,
    GrantUsage,
    Hold,
    Node,
    Quantities,
    StoredEvent,
)
from budgetstore.rules.core.terms import NO_PLANS, Revision, restored_terms, stored_terms
from budgetstore.storage.rows.tables import Record, Row, Table
from budgetstore.storage.rows.unrolling import function
from budgetstore.values import ids
from budgetstore.values.grants import DEFAULT_AUTHORITY, Authority, GrantTerms
from budgetstore.values.paths import Place, place_of
from budgetstore.vocabulary import EventKind, InvocationState, MonetaryState

State = TypeVar("State", bound=Struct)


class RowKind(Generic[State]):
    """How one kind of state is stored in one table.

    `derive` gives the values of the `derived` columns, which are not fields of the state. Each
    keyword is a field that is not a column, and gives that field's value from a record.
    """

    def __init__(
        self,
        model: type[models.Base],
        state: type[State],
        derived: Row = (),
        derive: Callable[[State], tuple[Any, ...]] | None = None,
        **gathered: Callable[[Record], object],
    ) -> None:
        self._state, self._derive, self._gathered = state, derive, gathered
        self._derived = derived
        self._table = table = Table(model, None)
        fields = [name for name in state.__struct_fields__ if name not in gathered]
        if homeless := {*fields} - {*table.columns}:
            raise TypeError(f"{model.__name__} has no column for {sorted(homeless)}")
        self._read_fields, sources = attrgetter(*fields), [*fields, *derived]
        self._in_column_order = itemgetter(*map(sources.index, table.columns))
        self._nullable = {column.name for column in model.__table__.columns if column.nullable}

    def row(self, state: State) -> list[Any]:
        derived = self._derive(state) if self._derive else ()
        return self._table.encode(self._in_column_order(self._read_fields(state) + derived))

    @cached_property
    def record(self) -> Callable[[State], Record]:
        """A function that gives the state's columns by name, less those that are stored as null."""
        body = ["record = {}"]
        body += [f"{', '.join(self._derived)}, = derive(state)"] if self._derived else []
        for name in self._table.columns:
            value = name if name in self._derived else f"state.{name}"
            is_stored = "" if name in self._table.documents else " is not None"
            body.append(f"if (value := {value}){is_stored}: record[{name!r}] = value")
        return function("record(state)", [*body, "return record"], derive=self._derive)

    def states(self, rows: Iterable[Row]) -> list[State]:
        """Make the state from each row that the table's `select` found."""
        return [*map(self.state, map(self._table.record, rows))]

    @cached_property
    def state(self) -> Callable[[Record], State]:
        """A function that makes the state from a record."""
        names: dict[str, Any] = {"State": self._state, "NOTHING": NOTHING, "by_name": _by_name}
        arguments = []
        for field in structs.fields(self._state):
            name = field.name
            value = f"record.get({name!r})" if name in self._nullable else f"record[{name!r}]"
            if name in self._gathered:
                names[name], value = self._gathered[name], f"{name}(record)"
            elif field.type == Quantities:
                value = f"by_name(record[{name!r}]) if {name!r} in record else NOTHING"
            elif name in self._table.documents:
                value = f"record.get({name!r}, {'()' if field.default == () else 'NOTHING'})"
            elif members := _members(field.type):
                names[name], value = members, f"{name}[{value}]"
            arguments.append(value)
        return function("state(record)", [f"return State({', '.join(arguments)})"], **names)


def _by_name(amounts: Quantities) -> Quantities:
    """Rules expect resources in order of name, but PostgreSQL orders JSON keys by length."""
    return amounts if len(amounts) < 2 else dict(sorted(amounts.items()))


def _members(annotation: Any) -> Mapping[object, object] | None:
    """If a field is an enum, or an optional enum, its members by stored value."""
    for kind in (annotation, *get_args(annotation)):
        if isinstance(kind, type) and issubclass(kind, Enum):
            return {None: None} | {member.value: member for member in kind}
    return None


# The `lanes` column stores each state as a digit, so these numbers may never change.
_INVOCATION = {"absent": 0, "authorized": 1, "denied": 2, "captured": 3, "reversed": 4}
_MONETARY = {"none": 0, "exposed": 1, "released": 2, "reversed": 3, "reconciled": 4}
DIGITS = {
    (i, m): 10 * _INVOCATION[i] + _MONETARY[m] for i in InvocationState for m in MonetaryState
}
_LANES = {digits: lanes for lanes, digits in DIGITS.items()}

USAGE = ("invocation_count", "exposed", "realized", "owed")
USAGE_AFTER = tuple(f"{name}_after" for name in USAGE)
NO_USAGE = (None, None, None, None)
_NO_CAPS = (None, None, None)
_OWNER = ("authority", "account", "capability_id", "grant_index", "caps", "root", "budget")


def _owner(
    authority: Authority, grant: GrantTerms | None, place: Place | None, with_caps: bool
) -> tuple[Any, ...]:
    """The columns in `_OWNER`, which say whose a hold or an event is."""
    named = None
    if authority is not DEFAULT_AUTHORITY and authority != DEFAULT_AUTHORITY:
        named = [authority.authority_id, authority.lease_id, authority.epoch]
    root, path = (place.root, place.path) if place else (None, None)
    if grant is None:
        return named, place and place.account, None, None, None, root, path
    caps = [*grant[3:]] if with_caps and grant[3:] != _NO_CAPS else None
    return named, grant.account, grant.capability_id, grant.grant_index, caps, root, path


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


def _hold_columns(hold: Hold) -> tuple[Any, ...]:
    places = hold.places
    owner = _owner(hold.authority, hold.grant, places[0] if places else None, True)
    return *owner, DIGITS[hold.lanes], places[1:] and [place.path for place in places[1:]]


def _places(record: Record) -> tuple[Place, ...]:
    if "budget" not in record:
        return ()
    return place_of(record["budget"]), *map(place_of, record.get("also_under", ()))


def _event_columns(event: StoredEvent) -> tuple[Any, ...]:
    owner = _owner(event.authority, event.grant, event.place, event.kind is EventKind.AUTHORIZE)
    lanes = 100 * DIGITS[event.before] + DIGITS[event.after]
    return *owner, event.event_id, None, lanes, *(event.usage or NO_USAGE)


def _event_id(r: Record) -> str | None:
    return r.get("event_id") or ids.usual_event(r["kind"], r["hold_id"], r["hold_index"])


def _budget_columns(node: Node) -> tuple[Any, ...]:
    place, terms = node.place, node.terms
    parent_id = place.ancestors[-1].id if place.ancestors else None
    names = place.account, place.id, parent_id, place.name, place.path
    return *names, node.stored_limits, wallets.stored(node.wallets), stored_terms(terms), terms.plan


FENCE = RowKind(models.FenceRow, Fence, ["id"], lambda _: (1,), plans=lambda _: NO_PLANS)
ACCOUNT = RowKind(
    models.AccountRow,
    Account,
    ["capability_id", "grant_index", *USAGE],
    lambda each: (*ids.grant_of(each.account), *(each.usage or NO_USAGE)),
    usage=_usage(USAGE),
)
HOLD = RowKind(
    models.HoldRow,
    Hold,
    [*_OWNER, "lanes", "also_under"],
    _hold_columns,
    authority=_authority,
    grant=_grant,
    places=_places,
    lanes=lambda r: _LANES[r["lanes"]],
)
EVENT = RowKind(
    models.EventRow,
    StoredEvent,
    [*_OWNER, "event_id", "hold_index", "lanes", *USAGE_AFTER],
    _event_columns,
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
    ["account", "budget_id", "parent_id", "name", "path", "limits", "wallets", "terms", "plan"],
    _budget_columns,
    place=lambda r: place_of(r["path"]),
    stored_limits=lambda r: r["limits"],
    limits=lambda r: parsed_limits(r["limits"], restored_terms(r.get("terms"))),
    terms=lambda r: restored_terms(r.get("terms")),
    wallets=lambda r: wallets.restored(r.get("wallets", {})),
)
PLAN = RowKind(models.PlanRow, Revision)
COUNTER = RowKind(models.CounterRow, Counter)


def stored_id(event_id: str, kind: str, allowed: bool, hold: Hold | None) -> tuple[Any, Any]:
    """An event's `event_id` and `hold_index` columns. The index stands in for a usual id."""
    # A refusal names the id of a hold that it does not have.
    if hold and allowed and event_id == ids.usual_event(kind, hold.hold_id, hold.commit_index):
        return None, hold.commit_index
    return event_id, None


def shortened(event: Record, hold: Hold | None) -> Record:
    stored = stored_id(event["event_id"], event["kind"], event["allowed"], hold)
    event["event_id"], event["hold_index"] = stored
    return event
