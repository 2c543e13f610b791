"""What the journal keeps of a refusal: the fields of a `Denial`."""

from budgetstore.rules.core.state import Details
from budgetstore.values.instants import FOREVER


def denial(
    scope: str,
    resource: str,
    requested: int,
    limit: int,
    consumed: int,
    reserved: int,
    owed: int = 0,
    resets_at: int = FOREVER,
) -> Details:
    return {
        "scope": scope,
        "resource": resource,
        "requested": requested,
        "limit": limit,
        "consumed": consumed,
        "reserved": reserved,
        "remaining": max(0, limit - consumed - reserved - owed),
        "resets_at": None if resets_at == FOREVER else resets_at,
        **({"owed": owed} if owed else {}),
    }
