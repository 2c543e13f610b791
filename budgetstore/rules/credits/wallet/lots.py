"""The ids of lots and of their events, and how a credit's lot is built from its event."""

from budgetstore.rules.core.state import StoredEvent
from budgetstore.rules.core.wallets import Lot
from budgetstore.values import ids
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.limit_names import POSTPAID
from budgetstore.values.paths import Place

# A stand-in lot id for holds that are free, because the budget had no allowance at admission.
UNLIMITED = "unlimited@"
_LAPSED_ROLLOVER = "@cut."


def lot_id(request_id: str) -> str:
    """A credit's lot id: a digest, so that holds' events do not repeat the caller's request id."""
    return ids.digest(request_id)


def period_id(allowance: str, starts_at: int, restarts: int) -> str:
    return f"{allowance}@{starts_at}" + (f".{restarts}" if restarts else "")


def gap_id(allowance: str, serial: int) -> str:
    """The id of the lot for the hours that a period lost when its start moved later."""
    return f"{allowance}@gap.{serial}"


def carried_id(allowance: str) -> str:
    """A stand-in lot id for a hold that is paid from what rolled over while it was open."""
    return f"{allowance}@carried"


def lapsed_rollover_id(allowance: str, serial: int) -> str:
    """The id of the lot for rollover that a change of allowance made lapse."""
    return f"{allowance}{_LAPSED_ROLLOVER}{serial}"


def is_lapsed_rollover(lot_id: str) -> bool:
    return _LAPSED_ROLLOVER in lot_id


def allowance_of(lot_id: str) -> str | None:
    """The name of the allowance that granted a lot, or None for a credit."""
    name, at_sign, _ = lot_id.partition("@")
    return name if at_sign else None


def is_postpaid(lot_id: str) -> bool:
    return lot_id.startswith(POSTPAID)


def credit_id(place: Place, lot_id: str) -> str:
    return f"budget:{place.id}:credit:{lot_id}"


def revoke_id(place: Place, lot_id: str, earlier: int = 0) -> str:
    """The id of a credit's revoke, after this many `earlier` ones took back only a part."""
    return f"budget:{place.id}:revoke:{lot_id}" + (f":{earlier + 1}" if earlier else "")


def from_credit(event: StoredEvent) -> Lot:
    """The lot that a `credit` event adds."""
    details = event.details
    amount, starts_at, expires_at = details["amount"], details["starts_at"], details["expires_at"]
    return Lot(
        details["lot"],
        details["priority"],
        BEGINNING if starts_at is None else starts_at,
        amount,
        amount,
        FOREVER if expires_at is None else expires_at,
        details["age"],
        request_id=details.get("request_id"),
        added_at=event.recorded_at,
        price=details.get("price", 0),
    )
