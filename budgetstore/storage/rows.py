"""State to rows and back. A row is a tuple in the order of its model's columns."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from budgetstore.rules.budgets.budgets import parsed_limits
from budgetstore.rules.core.state import (
    COST,
    NO_DETAILS,
    NOTHING,
    Entry,
    Fence,
    GrantUsage,
    Hold,
    Node,
    Quantities,
    Slot,
)
from budgetstore.values import ids
from budgetstore.values.grants import Authority, GrantTerms
from budgetstore.values.jsontext import from_json, to_json
from budgetstore.values.paths import place_of
from budgetstore.values.vocabulary import Disposition, EventKind, InvocationState, MonetaryState

Row = Sequence[Any]

_authority = lru_cache(maxsize=256)(Authority)

# Looking a word up here is several times faster than calling its enum.
_KINDS = {word.value: word for word in EventKind}
_DISPOSITIONS = {word.value: word for word in Disposition}
_SLOTS = {None: None} | {word.value: word for word in Slot}
_LANES = {(i.value, m.value): (i, m) for i in InvocationState for m in MonetaryState}


def fence_from(row: Row) -> Fence:
    return Fence._make((*row[1:8], bool(row[8])))


def account_row(account: str, version: int, usage: GrantUsage | None) -> Row:
    return account, version, *ids.grant_of(account), *(usage or (None, None, None))


def usage_from(row: Row) -> GrantUsage | None:
    return None if row[4] is None else (row[4], row[5], row[6])


def _figures(grant: GrantTerms | None, *amounts: Quantities) -> tuple[Any, ...]:
    """A grant's three figures for their columns, or else a tree's as JSON."""
    first, second, third = amounts
    if grant:
        return first.get(COST, 0), second.get(COST, 0), third.get(COST, 0), None
    if not (first or second or third):
        return None, None, None, None
    return None, None, None, to_json({"held": first, "realized": second, "unaccounted": third})


def _amounts(
    held: int | None, realized: int | None, unaccounted: int | None, tree: str | None
) -> tuple[Quantities, Quantities, Quantities]:
    if held is not None:
        return (
            {COST: held},
            {COST: realized} if realized else NOTHING,
            {COST: unaccounted} if unaccounted else NOTHING,
        )
    if tree is None:
        return NOTHING, NOTHING, NOTHING
    amounts = from_json(tree)
    return amounts["held"], amounts["realized"], amounts["unaccounted"]


@lru_cache(maxsize=4096)
def _grant(capability_id: str | None, grant_index: int, *caps: int | None) -> GrantTerms | None:
    if capability_id is None:
        return None
    account = ids.grant_account(capability_id, grant_index)
    return GrantTerms(account, capability_id, grant_index, *caps)


def hold_row(hold: Hold) -> Row:
    grant, places, authority = hold.grant, hold.places, hold.authority
    _, capability_id, grant_index, max_invocations, _, max_total_cost = grant or (None,) * 6
    held, realized, unaccounted, tree = _figures(grant, hold.held, hold.realized, hold.unaccounted)
    return (
        hold.commit_index,
        hold.hold_id,
        hold.request_id,
        capability_id,
        grant_index,
        max_invocations,
        max_total_cost,
        authority.authority_id,
        authority.lease_id,
        authority.epoch,
        hold.admitted_at,
        hold.attempts,
        hold.disposition,
        hold.captured,
        hold.reaped,
        hold.slot,
        *hold.lanes,
        held,
        realized,
        unaccounted,
        hold.reserved_until,
        hold.closed_at,
        places[0].root if places else None,
        places[0].path if places else None,
        to_json([place.path for place in places[1:]]) if len(places) > 1 else None,
        tree,
    )


def hold_from(row: Row) -> Hold:
    commit_index, hold_id, request_id, capability_id, grant_index, max_calls, max_total = row[:7]
    admitted_at, attempts, disposition, captured, reaped, slot, invocation, monetary = row[10:18]
    held, realized, unaccounted, reserved_until, closed_at, _, budget, also, tree = row[18:]
    paths = (budget, *from_json(also)) if also else (budget,) if budget else ()
    return Hold(
        hold_id,
        commit_index,
        request_id,
        _grant(capability_id, grant_index, max_calls, None, max_total),
        tuple(map(place_of, paths)),
        _authority(*row[7:10]),
        admitted_at,
        attempts,
        _DISPOSITIONS[disposition],
        bool(captured),
        bool(reaped),
        _SLOTS[slot],
        _LANES[invocation, monetary],
        *_amounts(held, realized, unaccounted, tree),
        reserved_until,
        closed_at,
    )


def event_row(entry: Entry, token: int, position: int | None = None) -> Row:
    grant, place, authority = entry.grant, entry.place, entry.authority
    if grant is None:
        terms: tuple[Any, ...] = (None, None, None, None, None)
    else:
        terms = grant[1:] if entry.kind is EventKind.AUTHORIZE else (*grant[1:3], None, None, None)
    *figures, tree = _figures(grant, entry.exposure, entry.realized, entry.unaccounted)
    return (
        entry.commit_index,
        entry.event_id,
        token,
        entry.kind,
        entry.allowed,
        entry.recorded_at,
        entry.hold_id,
        *terms,
        *figures,
        *(entry.usage or (None, None, None)),
        entry.before[0],
        entry.after[0],
        entry.before[1],
        entry.after[1],
        authority.authority_id,
        authority.lease_id,
        authority.epoch,
        to_json(entry.details) if entry.details else None,
        place.root if place else None,
        place.path if place else None,
        tree,
        position,
    )


def entry_from(row: Row) -> Entry:
    commit_index, event_id, _, kind, allowed, recorded_at, hold_id = row[:7]
    details, _, budget, tree, _ = row[25:]
    return Entry(
        commit_index,
        event_id,
        _KINDS[kind],
        bool(allowed),
        recorded_at,
        _authority(*row[22:25]),
        hold_id,
        _grant(*row[7:12]),
        place_of(budget) if budget else None,
        *_amounts(row[12], row[13], row[14], tree),
        from_json(details) if details else NO_DETAILS,
        _LANES[row[18], row[20]],
        _LANES[row[19], row[21]],
        None if row[15] is None else (row[15], row[16], row[17]),
    )


def node_row(node: Node) -> Row:
    place = node.place
    return (
        place.id,
        place.ancestors[-1].id if place.ancestors else None,
        place.name,
        place.path,
        json.dumps(node.made_with, sort_keys=True),
        node.deadline,
        json.dumps(node.stored_limits, sort_keys=True),
        node.cancelled,
    )


def node_from(row: Row) -> Node:
    _, _, _, path, made_with, deadline, limits, cancelled = row
    return Node(
        place_of(path), from_json(made_with), deadline, *parsed_limits(limits), bool(cancelled)
    )
