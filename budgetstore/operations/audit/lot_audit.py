"""Checking that no credit is made or lost: granted = used + lapsed + revoked + remaining.

A `balance` event states those figures for each lot. Granted and revoked are checked against the
credit's own events, and used against the draws of holds and the payments of debt.
"""

import sqlite3

from msgspec import convert

from budgetstore.operations.audit.temporary_storage import SpillingMap
from budgetstore.operations.damage import Inconsistent, require
from budgetstore.rules.core.entries import Entry
from budgetstore.rules.core.state import Counter, Hold, Node, Share, StoredEvent
from budgetstore.rules.core.wallets import Lot
from budgetstore.rules.credits.wallet import lots
from budgetstore.values import checks
from budgetstore.values.paths import Place, lineage_of
from budgetstore.vocabulary import EventKind

LOT_EVENTS = (EventKind.CREDIT, EventKind.REVOKE, EventKind.DEBT_PAID, EventKind.BALANCE)
_DEBT = ""  # debt is tracked as a lot with this id, whose `used` is the amount owed


class LotAudit:
    def __init__(self, scratch: sqlite3.Connection) -> None:
        self.pruned_through = 0
        # By budget and resource: the commit index of the latest `balance` event.
        self._latest = SpillingMap[int](scratch, "wallets")
        # By budget, resource and lot: granted, used, revoked, and the commit index it dates from.
        self._lots = SpillingMap[dict[str, int]](scratch, "lots")

    def _add(
        self, event: StoredEvent, place: Place, resource: str, lot: str, **amounts: int
    ) -> dict[str, int]:
        """Add to a lot's granted, used or revoked, and return the lot's figures."""
        key = place.id, checks.text("resource", resource), str(lot)
        figures = self._lots.get(key)
        if figures is None:
            # A hold may draw on a new lot before any event lists that lot. So the lot may be as
            # old as the last `balance` event.
            since = self._latest.get(key[:2]) or event.commit_index
            figures = {"since": since, "granted": 0, "used": 0, "revoked": 0, "ended": 0}
            self._lots.put(key, figures)
        for name, amount in amounts.items():
            figures[name] += amount
        return figures

    def _used(self, figures: dict[str, int] | None) -> int | None:
        """How much of a lot was used, or None if some of its draws may have been pruned."""
        return figures["used"] if figures and figures["since"] > self.pruned_through else None

    def add_draws(self, event: StoredEvent, hold: Hold, changes: dict[str, Share]) -> None:
        lineage, totals = lineage_of(hold.places), dict[tuple[int, str], int]()
        for draw in event.details["draws"]:
            level, resource, amount = draw["level"], draw["resource"], draw["amount"]
            is_amount = type(amount) is int and abs(amount) <= checks.MAX_AMOUNT
            require(is_amount and level >= 0, "one of its draws is malformed")
            self._add(event, lineage[level], resource, draw.get("lot", _DEBT), used=amount)
            totals[level, resource] = totals.get((level, resource), 0) + amount
        for (_, resource), total in totals.items():
            charge = changes[resource][0] + changes[resource][3]
            # A refund can exceed its draws, if part was charged while there was no allowance.
            require(total == charge or charge < total < 0, "its draws are not what it charged")

    def add(self, event: StoredEvent, place: Place) -> None:
        """Record an event that credits a lot, revokes a lot, or pays debt from a lot."""
        resource, lot = event.details["resource"], event.details["lot"]
        amount = checks.amount("amount", event.details["amount"])
        if event.kind is EventKind.CREDIT:
            lots.from_credit(event)  # raises now for anything that would break a later refund
            self._add(event, place, resource, lot, granted=amount)
        elif event.kind is EventKind.REVOKE:
            self._add(event, place, resource, lot, revoked=amount)
            debt = checks.amount("debt", event.details.get("debt", 0))
            self._add(event, place, resource, _DEBT, used=debt)
        else:
            start, end = event.details["units"]
            require(amount <= end - start, "it pays more than the debt that it names")
            self._add(event, place, resource, lot, used=amount)
            self._add(event, place, resource, _DEBT, used=-amount)

    def check_event(self, event: StoredEvent, before: Node, after: Node) -> None:
        """Check the lots and the debt that a `balance` event states against earlier events."""
        place, resource = after.place, event.details["resource"]
        wallet, earlier = after.wallets[resource], before.wallets.get(resource)
        require(wallet.serial == (earlier.serial if earlier else 0) + 1, "the one before is gone")
        convert(event.details.get("entries", ()), list[Entry])  # or it would break a statement
        require(wallet.terms.keys() <= wallet.periods.keys(), "an allowance has no lot")
        stated = (*event.details["wallet"].get("lots", ()), *event.details["closed"])
        listed = convert(stated, list[Lot])
        closed = {lot["id"] for lot in event.details["closed"]}
        is_rewind = "rewound_to" in event.details
        for lot in listed:
            figures = self._add(event, place, resource, lot.id)
            # A restored or reopened lot's `used` leaves out later refunds, so take it as stated.
            if is_rewind or (figures["ended"] and lot.used > figures["used"]):
                figures["used"] = lot.used
            figures["ended"] = int(lot.id in closed or lot.expires_at <= wallet.as_of)
            self._check_lot(lot, figures)
        recharged = checks.amount("recharged", event.details["recharged"]) if is_rewind else 0
        debt = self._used(self._add(event, place, resource, _DEBT, used=recharged))
        self._latest.put((place.id, resource), event.commit_index)
        if debt not in (None, wallet.debt):
            raise Inconsistent(f"its debt is {wallet.debt} but the journal gives {debt}")

    def _check_lot(self, lot: Lot, figures: dict[str, int]) -> None:
        parts = lot.used, lot.lapsed, lot.revoked, lot.remaining
        if min(parts) < 0 or sum(parts) != lot.amount:
            raise Inconsistent(
                f"lot {lot.id} was granted {lot.amount}, but used, lapsed, revoked and remaining "
                f"are {parts}"
            )
        for name, stated, found in (
            ("granted", lot.amount, figures["granted"] if lot.allowance is None else None),
            ("used", lot.used, self._used(figures)),
            ("revoked", lot.revoked, figures["revoked"]),
        ):
            if found not in (None, stated):
                raise Inconsistent(f"lot {lot.id} has {stated} {name} but its events give {found}")

    def check_counter(self, node: Node, lifetime: Counter) -> None:
        """Check that all spending since the last `balance` event was drawn from the first lot."""
        place, wallet = node.place, node.wallets.get(lifetime.resource)
        if wallet is None or not wallet.allowances:
            return
        drawn = lifetime.consumed + lifetime.owed - wallet.mark
        require(0 <= drawn <= wallet.leeway, f"{drawn} has been drawn that no lot accounts for")
        for lot in wallet.live:
            stated = lot.used + (drawn if lot.id == wallet.first_lot else 0)
            used = self._used(self._lots.get((place.id, lifetime.resource, lot.id)))
            if used not in (None, stated):
                raise Inconsistent(f"lot {lot.id} has {stated} used but its events give {used}")
