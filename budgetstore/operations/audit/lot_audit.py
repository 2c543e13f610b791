"""Checking that no credit is made or lost: granted = used + lapsed + revoked + remaining.

A `balance` event states those figures for each lot. Granted and revoked are checked against the
credit's own events, and used against the draws of holds and the payments of debt.
"""

import sqlite3

from msgspec import convert

from budgetstore.operations.damage import Inconsistent, require
from budgetstore.rules.core.state import Counter, Entry, Hold, Node, Share
from budgetstore.rules.core.wallets import Lot
from budgetstore.rules.credits.wallet import lots
from budgetstore.values import checks
from budgetstore.values.paths import Place, lineage_of
from budgetstore.values.vocabulary import EventKind

LOT_EVENTS = (EventKind.CREDIT, EventKind.REVOKE, EventKind.DEBT_PAID, EventKind.BALANCE)
_DEBT = ""  # debt is tracked as a lot with this id, whose `used` is the amount owed


class LotAudit:
    def __init__(self, scratch: sqlite3.Connection) -> None:
        self.pruned_through = 0
        self._scratch = scratch
        scratch.executescript(
            """
            CREATE TABLE wallets (scope, resource, latest, PRIMARY KEY (scope, resource));
            CREATE TABLE lots (
                scope, resource, lot, since, granted, used, revoked,
                PRIMARY KEY (scope, resource, lot)
            ) WITHOUT ROWID;
            """
        )

    def _add(self, entry: Entry, place: Place, resource: str, lot: str, **figures: int) -> None:
        key = place.id, checks.text("resource", resource), str(lot)
        row = {"granted": 0, "used": 0, "revoked": 0} | figures
        # A hold may draw on a new lot before an event lists it, so date the lot from the last
        # `balance`.
        self._scratch.execute(
            "INSERT INTO lots VALUES (?, ?, ?, coalesce("
            "(SELECT latest FROM wallets WHERE scope = ? AND resource = ?), ?), ?, ?, ?)"
            " ON CONFLICT (scope, resource, lot)"
            " DO UPDATE SET granted = granted + excluded.granted,"
            " used = used + excluded.used, revoked = revoked + excluded.revoked",
            (*key, *key[:2], entry.commit_index, *row.values()),
        )

    def _figures_of(self, place: Place, resource: str, lot: str) -> tuple[int, int | None, int]:
        """A lot's granted, used and revoked. Used is None if some of its draws may be pruned."""
        since, granted, used, revoked = self._scratch.execute(
            "SELECT since, granted, used, revoked FROM lots"
            " WHERE scope = ? AND resource = ? AND lot = ?",
            (place.id, resource, lot),
        ).fetchone() or (0, 0, 0, 0)
        return granted, used if since > self.pruned_through else None, revoked

    def add_draws(self, entry: Entry, hold: Hold, changes: dict[str, Share]) -> None:
        lineage, totals = lineage_of(hold.places), dict[tuple[int, str], int]()
        for draw in entry.details["draws"]:
            level, resource, amount = draw["level"], draw["resource"], draw["amount"]
            require(type(amount) is int and level >= 0, "one of its draws is malformed")
            self._add(entry, lineage[level], resource, draw.get("lot", _DEBT), used=amount)
            totals[level, resource] = totals.get((level, resource), 0) + amount
        for (_, resource), total in totals.items():
            charge = changes[resource][0] + changes[resource][3]
            # A refund can exceed its draws, if part was charged while there was no allowance.
            require(total == charge or charge < total < 0, "its draws are not what it charged")

    def add(self, entry: Entry, place: Place) -> None:
        """Record an event that credits a lot, revokes a lot, or pays debt from a lot."""
        resource, lot = entry.details["resource"], entry.details["lot"]
        amount = checks.amount("amount", entry.details["amount"])
        if entry.kind is EventKind.CREDIT:
            lots.credited(entry)  # raises now for anything that would break a later refund
            self._add(entry, place, resource, lot, granted=amount)
        elif entry.kind is EventKind.REVOKE:
            self._add(entry, place, resource, lot, revoked=amount)
        else:
            start, end = entry.details["units"]
            require(amount <= end - start, "it pays more than the debt that it names")
            self._add(entry, place, resource, lot, used=amount)
            self._add(entry, place, resource, _DEBT, used=-amount)

    def check_event(self, entry: Entry, before: Node, after: Node) -> None:
        """Check the lots and the debt that a `balance` event states against earlier events."""
        place, resource = after.place, entry.details["resource"]
        wallet, earlier = after.wallets[resource], before.wallets.get(resource)
        require(wallet.serial == (earlier.serial if earlier else 0) + 1, "the one before is gone")
        require(wallet.terms.keys() <= wallet.periods.keys(), "an allowance has no lot")
        stated = (*entry.details["wallet"].get("lots", ()), *entry.details["closed"])
        listed = convert(stated, list[Lot])
        if "rewound_to" in entry.details:
            self._allow_for_rewind(entry, place, resource, listed)
        for lot in listed:
            self._add(entry, place, resource, lot.id)
            self._check_lot(place, resource, lot)
        self._add(entry, place, resource, _DEBT)
        latest = place.id, resource, entry.commit_index
        self._scratch.execute("REPLACE INTO wallets VALUES (?, ?, ?)", latest)
        debt = self._figures_of(place, resource, _DEBT)[1]
        if debt not in (None, wallet.debt):
            raise Inconsistent(f"its debt is {wallet.debt} but the journal gives {debt}")

    def _allow_for_rewind(self, entry: Entry, place: Place, resource: str, back: list[Lot]) -> None:
        """Accept the stated use of lots that a rewind restores, which omits later refunds."""
        self._scratch.executemany(
            "UPDATE lots SET used = ? WHERE scope = ? AND resource = ? AND lot = ?",
            [(lot.used, place.id, resource, lot.id) for lot in back],
        )
        recharged = checks.amount("recharged", entry.details["recharged"])
        self._add(entry, place, resource, _DEBT, used=recharged)

    def _check_lot(self, place: Place, resource: str, lot: Lot) -> None:
        parts = lot.used, lot.lapsed, lot.revoked, lot.remaining
        if min(parts) < 0 or sum(parts) != lot.amount:
            raise Inconsistent(
                f"lot {lot.id} was granted {lot.amount}, but used, lapsed, revoked and remaining "
                f"are {parts}"
            )
        granted, used, revoked = self._figures_of(place, resource, lot.id)
        for name, stated, found in (
            ("granted", lot.amount, granted if lot.allowance is None else None),
            ("used", lot.used, used),
            ("revoked", lot.revoked, revoked),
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
            used = self._figures_of(place, lifetime.resource, lot.id)[1]
            if used not in (None, stated):
                raise Inconsistent(f"lot {lot.id} has {stated} used but its events give {used}")
