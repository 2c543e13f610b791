"""The list of calls, and the page of one request id."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from werkzeug import Response

from budgetstore import Disposition, Event, EventKind, HoldRecord
from budgetstore.console import rendering
from budgetstore.console.display.events import charged, waived
from budgetstore.console.privacy import by_resource
from budgetstore.console.problems import Problem
from budgetstore.console.visit import MOST_PAGES, Visit

PAGE = 25
TABS = {"all": "Allowed", "open": "In progress", "refused": "Refused"}


def show_list(visit: Visit) -> Response:
    """Pages are numbered. A cursor would tell a customer how many events the whole store has."""
    path, number = visit.optional("path"), visit.page_number()
    tab, limit = visit.choice("show", TABS, "all"), number * PAGE + 1
    found: Sequence[Event | HoldRecord]
    if tab == "refused":
        found = visit.read.events(path, allowed=False, limit=limit)
    else:
        disposition = Disposition.OPEN if tab == "open" else None
        found = visit.read.calls(path, disposition=disposition, limit=limit)
    has_more = len(found) == limit and number < MOST_PAGES
    return rendering.page(
        visit,
        "calls",
        path=path,
        tabs=TABS,
        tab=tab,
        rows=found[(number - 1) * PAGE : number * PAGE],
        following=visit.here(page=number + 1) if has_more else None,
    )


@dataclass
class Story:
    """One attempt at a call, or one credit or top-up, with its events from the first."""

    events: list[Event] = field(default_factory=list)
    call: HoldRecord | None = None

    @property
    def subject(self) -> HoldRecord | Event:
        return self.call or self.events[0]

    def columns(self) -> dict[str, Mapping[str, int]]:
        """The call's amounts, by heading, leaving out those that are all zero."""
        assert self.call is not None
        held: Counter[str] = Counter()
        for event in self.events:
            if event.allowed and event.kind in (EventKind.AUTHORIZE, EventKind.GROW):
                held.update(by_resource(event.exposure))
        columns = {
            "Held": held,
            "Still held": by_resource(self.call.remaining),
            "Charged": charged(self.call),
            "Of which over a limit": by_resource(self.call.owed),
            "Waived": waived(self.call),
        }
        return {heading: amounts for heading, amounts in columns.items() if any(amounts.values())}


def show(visit: Visit) -> Response:
    request_id = visit.required("id").strip()
    calls, events = visit.read.request(visit.optional("path"), request_id)
    if not calls and not events:
        advice = (
            "Check the request id. Calls that were pruned, or made while suspended, are not kept."
        )
        raise Problem(404, "There is no such call", advice)
    stories: dict[str | None, Story] = defaultdict(Story)
    for event in events:
        stories[event.hold_id or event.budget].events.insert(0, event)
    for call in calls:
        stories[call.hold_id].call = call
    return rendering.page(
        visit,
        "call",
        request_id=request_id,
        stories=[*stories.values()],
        credits=_credits(visit, events),
    )


def _credits(visit: Visit, events: list[Event]) -> dict[str, str]:
    """The request ids of the latest credits of the budgets that were drawn on, by lot id."""
    paths = {draw["budget"] for event in events for draw in event.details["draws"]}
    found = (visit.read.events(path, kind=EventKind.CREDIT, limit=100) for path in paths)
    return {event.details["lot"]: event.details["request_id"] for event in chain(*found)}
