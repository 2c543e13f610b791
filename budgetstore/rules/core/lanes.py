"""How each event changes a hold's two states, or lanes: its invocation's and its money's."""

from budgetstore.rules.core.state import Lanes
from budgetstore.vocabulary import EventKind as Kind
from budgetstore.vocabulary import InvocationState as Invocation
from budgetstore.vocabulary import MonetaryState as Monetary

ABSENT: Lanes = (Invocation.ABSENT, Monetary.NONE)
DENIED: Lanes = (Invocation.DENIED, Monetary.NONE)

# For each kind of event: the invocation state it needs, and the invocation and monetary states it
# leaves. A hold that was authorized for 0 keeps the monetary state NONE throughout.
MOVES = {
    Kind.AUTHORIZE: (Invocation.ABSENT, Invocation.AUTHORIZED, Monetary.EXPOSED),
    Kind.CONSUME: (Invocation.ABSENT, Invocation.CAPTURED, Monetary.RECONCILED),
    Kind.CAPTURE: (Invocation.AUTHORIZED, Invocation.CAPTURED, Monetary.EXPOSED),
    Kind.RELEASE: (Invocation.AUTHORIZED, Invocation.AUTHORIZED, Monetary.RELEASED),
    Kind.REVERSE: (Invocation.AUTHORIZED, Invocation.REVERSED, Monetary.REVERSED),
    Kind.CANCEL_BEFORE_DISPATCH: (Invocation.CAPTURED, Invocation.REVERSED, Monetary.REVERSED),
    Kind.RECONCILE: (Invocation.CAPTURED, Invocation.CAPTURED, Monetary.RECONCILED),
}
# Other kinds of event change neither state, and nor does a release of only part of a hold.


def initial(kind: Kind, *, priced: bool) -> Lanes:
    _, invocation, monetary = MOVES[kind]
    return invocation, monetary if priced else Monetary.NONE


def after_event(kind: Kind, lanes: Lanes) -> Lanes | None:
    """A hold's two states after an event, or None if the hold may not take that event now."""
    if kind not in MOVES:
        return lanes
    required, invocation, monetary = MOVES[kind]
    if lanes[0] is not required:
        return None
    return invocation, Monetary.NONE if lanes[1] is Monetary.NONE else monetary
