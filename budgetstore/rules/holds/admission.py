"""Admitting work: authorize, reserve, spend, consume and grow."""

from collections.abc import Sequence

from msgspec import Struct

from budgetstore.errors import (
    ChangedRequestError,
    DuplicateRequestError,
    InvalidInputError,
    InvariantError,
)
from budgetstore.rules import journal
from budgetstore.rules.core import lanes, lifecycle
from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.state import (
    COST,
    INVOCATIONS,
    NOTHING,
    Entry,
    Hold,
    Outcome,
    Quantities,
)
from budgetstore.rules.holds import transitions
from budgetstore.rules.limits import capacity
from budgetstore.values import checks, ids
from budgetstore.values.grants import GrantTerms
from budgetstore.values.instants import FOREVER
from budgetstore.values.paths import Place, lineage_of
from budgetstore.values.vocabulary import EventKind

_ATTEMPTS_REVIEWED = 100


class Request(Struct, frozen=True):
    """What a caller asks to hold: from a grant, from budgets, or from a grant under a budget."""

    request_id: str
    hold_id: str
    account: str
    grant: GrantTerms | None
    places: tuple[Place, ...]
    amounts: Quantities
    ttl: int | None = None
    defaulted: bool = False  # the caller left the exposure out, so a replay accepts any


def require_bounded(places: Sequence[Place], resources: int) -> None:
    if resources > checks.MAX_RESOURCES:
        raise InvalidInputError("amounts", f"would hold over {checks.MAX_RESOURCES:,} resources")
    if len(places) > 1 and len(lineage_of(places)) * resources > checks.MAX_COUNTERS:
        raise InvalidInputError("also", f"would move over {checks.MAX_COUNTERS:,} counters at once")


def authorize(ledger: Ledger, request: Request, event_id: str) -> Outcome:
    """Strict replay: whatever an event id was answered, it is answered for good."""
    existing = ledger.hold_if_any(request.hold_id, request.account)
    recorded = ledger.recorded(event_id)
    if recorded is not None:
        same = recorded.hold_id == request.hold_id and _asks(request, EventKind.AUTHORIZE, recorded)
        outcome = journal.replay(ledger, recorded, same=same)
        if recorded.allowed:
            transitions.require_cover(ledger.hold(request.hold_id, request.account))
        return outcome
    if existing is not None:
        raise InvariantError(
            f"hold {request.hold_id!r} exists; repeat its event id, or use a new request id",
            request.hold_id,
        )
    return _admit(ledger, request, EventKind.AUTHORIZE, request.hold_id, event_id, may_retry=False)


def reserve(ledger: Ledger, request: Request) -> Outcome:
    return _attempt(ledger, request, EventKind.AUTHORIZE)


def spend(ledger: Ledger, request: Request) -> Outcome:
    admitted = _attempt(ledger, request, EventKind.AUTHORIZE)
    if admitted.hold is None:
        return admitted
    return Outcome(admitted.entry, False, None, transitions.captured(ledger, admitted.hold))


def consume(ledger: Ledger, request: Request) -> Outcome:
    return _attempt(ledger, request, EventKind.CONSUME)


def _attempt(ledger: Ledger, request: Request, kind: EventKind) -> Outcome:
    """A request id buys one dispatch. A refusal, or a hold given back, does not use it up."""
    hold_id = request.hold_id
    first = ledger.hold_if_any(hold_id, request.account)
    if first is not None:
        # Not just the latest: a late figure can revive any attempt that a reaper gave back.
        numbers = range(max(2, first.attempts - _ATTEMPTS_REVIEWED), first.attempts + 1)
        retries = [ledger.hold_if_any(ids.attempt(hold_id, n), request.account) for n in numbers]
        for earlier in (*reversed(retries), first):
            if earlier is not None and not earlier.given_back:
                return _repeated(ledger, request, kind, earlier)
        hold_id = ids.attempt(first.hold_id, first.attempts + 1)
    event_id, recorded = _admission_event(ledger, hold_id)
    if recorded is not None:
        return journal.replay(ledger, recorded, same=False)
    outcome = _admit(ledger, request, kind, hold_id, event_id, may_retry=True)
    if first is not None and outcome.hold is not None:
        ledger.holds[first.hold_id] = lifecycle.retried(first, hold_id)
    return outcome


def _admission_event(ledger: Ledger, hold_id: str) -> tuple[str, Entry | None]:
    """The id of the event that admits this hold, and that event if it has happened."""
    event_id = ids.authorize_event(hold_id)
    try:
        recorded = ledger.recorded(event_id)
        if recorded is None or recorded.allowed:
            return event_id, recorded
    except DuplicateRequestError:
        pass
    # The usual id belongs to a refused `authorize`, perhaps one that has been pruned.
    event_id += ":again"
    return event_id, ledger.recorded(event_id)


def _repeated(ledger: Ledger, request: Request, kind: EventKind, hold: Hold) -> Outcome:
    _, recorded = _admission_event(ledger, hold.hold_id)
    same = recorded is None or _asks(request, kind, recorded)
    if kind is EventKind.CONSUME and recorded is not None:
        return journal.replay(ledger, recorded, same=same)
    error = DuplicateRequestError if same else ChangedRequestError
    raise error(hold.hold_id, hold.disposition, hold.captured)


def _asks(request: Request, kind: EventKind, recorded: Entry) -> bool:
    """Whether the request is the one that the event answered."""
    paths = [recorded.place.path, *recorded.details.get("also", ())] if recorded.place else []
    return (
        recorded.kind is kind
        and recorded.grant == request.grant
        and (request.defaulted or recorded.exposure == request.amounts)
        and paths == [place.path for place in request.places]
    )


def _admit(
    ledger: Ledger,
    request: Request,
    kind: EventKind,
    hold_id: str,
    event_id: str,
    *,
    may_retry: bool,
) -> Outcome:
    grant, places, amounts, ttl = request.grant, request.places, request.amounts, request.ttl
    details: dict[str, object] = {}
    usage = denial = None
    if places:
        demand = lifecycle.nonzero({**amounts, INVOCATIONS: 1} if grant else amounts)
        lineage = ledger.lineage(places, demand, ledger.now)
        if demand:
            capacity.require_live(lineage, ledger.now)
        elif kind is EventKind.CONSUME:
            return Outcome()
        if len(places) > 1:
            details["also"] = [place.path for place in places[1:]]
    if grant:
        usage = ledger.usage(grant.account)
        denial = capacity.grant_denial(grant, usage, amounts[COST])
    if places and denial is None:
        denial = capacity.tree_denial(ledger, lineage, demand, ledger.now)
    if denial is not None:
        details["denial"] = denial
        if may_retry:  # so the refusal must not use up the admission's event id
            event_id = ids.refusal_event(hold_id, ledger.next_index)
    elif ttl is not None:
        details["until"] = min(ledger.now + ttl, FOREVER)

    entry = Entry(
        ledger.next_index,
        event_id,
        kind,
        denial is None,
        ledger.now,
        ledger.authority,
        hold_id,
        grant,
        places[0] if places else None,
        amounts,
        lifecycle.nonzero(amounts) if kind is EventKind.CONSUME and denial is None else NOTHING,
        NOTHING,
        details,
    )
    if denial is None:
        return journal.post(ledger, entry, None, lifecycle.opened(entry, request.request_id))
    entry.after, entry.usage = lanes.DENIED, usage
    ledger.entries[entry.event_id] = entry
    return Outcome(entry)


def grow(ledger: Ledger, hold_id: str, account: str, event_id: str, amounts: Quantities) -> Outcome:
    """Admit more onto an open hold, within the windows that the hold belongs to."""
    recorded = ledger.recorded(event_id)
    hold = ledger.locked_hold(hold_id, account)
    if hold.grant:
        raise lifecycle.refusal(hold, "belongs to a grant, and only a budget's hold can grow")
    if recorded is not None:
        return transitions.replay_step(ledger, recorded, hold, EventKind.GROW, amounts)
    transitions.require_authority(ledger, hold)
    lifecycle.require_open(hold)
    require_bounded(hold.places, len({*hold.held, *amounts}))
    demand = lifecycle.nonzero(amounts)
    lineage = ledger.lineage(hold.places, demand, hold.admitted_at)
    if demand:
        capacity.require_live(lineage, ledger.now)
    denial = capacity.tree_denial(ledger, lineage, demand, hold.admitted_at)
    details = {"denial": denial} if denial else {}
    return journal.advance(ledger, hold, EventKind.GROW, event_id, amounts, details=details)
