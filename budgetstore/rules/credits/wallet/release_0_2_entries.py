"""Entries for the `balance` events of release 0.2, which stored only the lots that changed.

Lots do not say when a call that ran across a reset was admitted, so it is dated just before that
reset. Nor do they tell a refund from less use, so refunds come from the calls' own events. One that
was pruned is netted against the use of the same lot.
"""

from collections.abc import Iterable, Iterator, Mapping

from msgspec import convert
from msgspec.structs import replace

from budgetstore.rules.core import wallets
from budgetstore.rules.core.entries import Entry
from budgetstore.rules.core.state import Details
from budgetstore.rules.core.wallets import Lot, Wallet
from budgetstore.rules.credits.wallet import allowances
from budgetstore.vocabulary import LineKind

_OF_CALLS = (LineKind.USED, LineKind.REFUNDED)


def of_events(events: Iterable[Details], refunds: Mapping[int, Entry]) -> Iterator[list[Entry]]:
    """The entries of each of a wallet's events, which are given in order from its first.

    `refunds` has the refund that caused an event, if one is known, by the event's serial number.
    """
    before = Wallet()
    for details in events:
        after = wallets.apply_event(before, details)
        lots = [*after.lots, *convert(details["closed"], list[Lot])]
        known = {lot.id: lot for lot in before.lots}
        pairs = [(known.get(lot.id) or _unstored(lot, before), lot) for lot in lots]
        refund = refunds.get(after.serial)
        found = [*(_with_refund(before, after, refund) if refund else _uses(before, after, pairs))]
        for was, lot in pairs:
            found += _of_lot(before, after.as_of, was, lot, is_stored=lot.id in known)
        # What is left is an allowance that was added, resized or removed, or a lapsed refund.
        moved = after.funds - after.debt - before.funds + before.debt
        rest = moved - sum(entry.amount for entry in found)
        # The event's own call or refund came after the resets that it found due.
        found.sort(key=lambda entry: entry.kind in _OF_CALLS and entry.since is None)
        found.append(Entry(LineKind.GRANTED if rest > 0 else LineKind.LAPSED, after.as_of, rest))
        yield [entry for entry in found if entry.amount]
        before = after


def _unstored(lot: Lot, before: Wallet) -> Lot:
    """The earlier state of a lot that is new, or that was used up until a refund revived it."""
    is_revived = lot.allowance is None and lot.age < before.serial
    return replace(lot, used=lot.amount if is_revived else 0, remaining=0, lapsed=0, revoked=0)


def _with_refund(before: Wallet, after: Wallet, refund: Entry) -> Iterator[Entry]:
    """The lifetime counter shows what the first lot paid for before the refund."""
    if before.live and before.allowances:
        until, used = min(after.as_of, before.live[0].expires_at - 1), after.mark - before.mark
        yield Entry(LineKind.USED, until, -used - refund.amount, since=before.as_of)
    yield replace(refund, at=after.as_of)


def _uses(before: Wallet, after: Wallet, pairs: list[tuple[Lot, Lot]]) -> Iterator[Entry]:
    """What calls took and got back: what the lots paid, less what of that only repaid debt."""
    now, first = after.as_of, before.live[0].id if before.live else None
    drawn = [(lot, lot.used - was.used) for was, lot in pairs]
    net = sum(amount for _, amount in drawn) + after.debt - before.debt
    refunded = max(-net, -sum(min(0, amount) for _, amount in drawn))
    left = net + refunded
    for lot, amount in drawn if not before.debt else ():  # with debt, each call wrote an event
        if amount > 0 and (lot.id == first or lot.expires_at <= now):
            part, until = min(amount, left), min(now, lot.expires_at - 1)
            since = before.as_of if lot.id == first else None
            yield Entry(LineKind.USED, until, -part, since=since)
            left -= part
    yield Entry(LineKind.USED, now, -left, admitted_at=now)
    yield Entry(LineKind.REFUNDED, now, refunded)


def _of_lot(before: Wallet, now: int, was: Lot, lot: Lot, *, is_stored: bool) -> Iterator[Entry]:
    """When the lot was granted or credited, and what of it lapsed or was revoked."""
    name, request_id = lot.allowance, lot.request_id
    terms = before.terms.get(name or "")
    lapsed = Entry(LineKind.LAPSED, lot.expires_at, request_id=request_id, allowance=name)
    if name is None:
        is_new = lot.age == before.serial
        was_upcoming = lot.starts_at > (now if is_new else before.as_of)
        if lot.starts_at > now:
            return
        if is_new or was_upcoming:
            at = now if is_new else lot.starts_at
            yield Entry(LineKind.CREDITED, at, lot.amount, request_id=request_id)
        yield Entry(LineKind.REVOKED, now, was.revoked - lot.revoked, request_id=request_id)
    elif terms is None and lot.expires_at > before.as_of:  # this event added its allowance
        return
    elif terms and not is_stored:  # a reset made the lot, for all the idle periods in a row
        granted = Entry(LineKind.GRANTED, lot.starts_at, terms.amount or 0, allowance=name)
        count = lot.expires_at <= now and allowances.periods_between(
            terms, lot.starts_at, lot.expires_at
        )
        if count > 1 and (each := granted.amount):
            last, _ = allowances.period(terms, lot.expires_at - 1, lot.expires_at)
            stored = terms.stored()
            granted = replace(granted, at=last, amount=each * count, each=each, terms=stored)
            lapsed = replace(lapsed, each=-each, terms=stored)
        yield granted
    if before.as_of < lot.expires_at <= now:
        yield replace(lapsed, amount=was.lapsed - lot.lapsed - lot.remaining)
    elif lot.expires_at <= now:  # it had lapsed, and has since paid for a call or got a refund
        drawn = lot.used - was.used
        yield replace(lapsed, at=lot.expires_at if drawn > 0 else now, amount=drawn)
