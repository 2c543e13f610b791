"""The closed table of moves on an event's two lanes. Writing, import and verify all use it."""

from budgetstore.rules.core.state import Lanes
from budgetstore.values.vocabulary import EventKind as Kind
from budgetstore.values.vocabulary import InvocationState as Invocation
from budgetstore.values.vocabulary import MonetaryState as Monetary

ABSENT: Lanes = (Invocation.ABSENT, Monetary.NONE)
DENIED: Lanes = (Invocation.DENIED, Monetary.NONE)

# kind: (invocation before, invocation after, monetary after).
# The monetary lane of a hold that was authorized for 0 stays at none instead.
MOVES = {
    Kind.AUTHORIZE: (Invocation.ABSENT, Invocation.AUTHORIZED, Monetary.EXPOSED),
    Kind.CONSUME: (Invocation.ABSENT, Invocation.CAPTURED, Monetary.RECONCILED),
    Kind.CAPTURE: (Invocation.AUTHORIZED, Invocation.CAPTURED, Monetary.EXPOSED),
    Kind.RELEASE: (Invocation.AUTHORIZED, Invocation.AUTHORIZED, Monetary.RELEASED),
    Kind.REVERSE: (Invocation.AUTHORIZED, Invocation.REVERSED, Monetary.REVERSED),
    Kind.CANCEL_BEFORE_DISPATCH: (Invocation.CAPTURED, Invocation.REVERSED, Monetary.REVERSED),
    Kind.RECONCILE: (Invocation.CAPTURED, Invocation.CAPTURED, Monetary.RECONCILED),
}
# Every other kind, and a release that leaves something held, keeps both lanes where they were.


def opening(kind: Kind, *, priced: bool) -> Lanes:
    _, invocation, monetary = MOVES[kind]
    return invocation, monetary if priced else Monetary.NONE


def moved(kind: Kind, lanes: Lanes) -> Lanes | None:
    """The lanes after a step on an existing hold, or None if the table has no such move."""
    if kind not in MOVES:
        return lanes
    required, invocation, monetary = MOVES[kind]
    if lanes[0] is not required:
        return None
    return invocation, Monetary.NONE if lanes[1] is Monetary.NONE else monetary
