"""The entries of a `balance` event, which say how the balance moved, for statements."""

from typing import Any

from msgspec import Struct

from budgetstore.vocabulary import LineKind


class Entry(Struct, frozen=True, omit_defaults=True):
    """One dated change. An event's `amount`s and `billed`s add up to its change of the balance.

    Entries are not in order of time. If a running call is paid from a lot that has lapsed, its
    `used` entry is dated at its admission, and a positive `lapsed` entry at the lapse.
    """

    kind: LineKind
    at: int
    amount: int = 0  # signed, as on a statement
    billed: int = 0  # the part of a use that was postpaid. It is negative for a refund.
    request_id: str | None = None  # of the credit that was added, revoked or lapsed
    # Money, for credits that have a price. The revenue earned is `paid - deferred`.
    paid: int = 0  # negative for a revoke
    deferred: int = 0  # the change in the price of the credit that is still unspent
    # Set if the entry is for one call. The index is None if the same commit admitted the call.
    admitted_at: int | None = None
    hold_index: int | None = None
    # Set if the entry is for all the calls that the first lot paid for since the previous event.
    # They were admitted from `since` to `at`, and no entry but a use is dated between those.
    since: int | None = None
    # If that lot has a price: the price, the lot's amount, and what remained of it after the calls.
    lot: tuple[int, int, int] | None = None
    # Set if the entry is for several resets of an idle allowance. `each` is dated `at`, and again
    # at each reset before that, until `amount` is made up. The earliest may be less than `each`.
    each: int = 0
    allowance: str | None = None
    terms: dict[str, Any] = {}  # the stored allowance, which gives the dates of its resets
