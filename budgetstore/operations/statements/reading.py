"""Reading the pasts of some wallets together, in a few statements of one transaction."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from budgetstore.errors import BusyError
from budgetstore.rules.ledger.facts import NotLoaded, Wanted
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.statements.past import Past
from budgetstore.rules.statements.periods import Periods
from budgetstore.rules.statements.usage import Stretch, Usage
from budgetstore.storage.queries import wallets
from budgetstore.storage.sums import spans
from budgetstore.storage.transaction import Transaction
from budgetstore.values.instants import ONE_SECOND
from budgetstore.values.paths import Place, lineage_of
from budgetstore.work.context import Context
from budgetstore.work.unit import load_and_decide

# If calls go back this much further than the range, it pays to search for the range's first call.
_LONG_BEFORE = 35 * 86_400 * ONE_SECOND


def pasts(
    context: Context,
    tx: Transaction,
    places: Sequence[Place],
    resource: str,
    since: int,
    start: Callable[[Ledger, Place, str], Past | None],
) -> list[Past]:
    """Read each wallet's changes back to `since`. `start` gives None for a budget to leave out."""
    started: dict[Place, Past | None] = {}

    def start_all(ledger: Ledger) -> None:
        for place in places:
            if place not in started:
                savepoint = ledger.savepoint()
                with suppress(NotLoaded):  # go on, so that one read fetches what they all lack
                    past = start(ledger, place, resource)
                    if not ledger.assuming and wanted.questions <= ledger.facts.answers.keys():
                        started[place] = past
                ledger.roll_back(savepoint)
        if len(started) < len(places):
            raise NotLoaded

    wanted = Wanted(sorted({place.account for place in places}))
    wanted.lineages.append((places, (resource,), context.now()))
    load_and_decide(context, tx, wanted, start_all)
    found = [past for past in started.values() if past is not None]
    for past in found:
        if past.is_erased:
            past.read(wallets.events_of_erased(tx, past.place), since)
    while unread := [(past, past.next_ids()) for past in found if past.unread]:
        rows = wallets.events_by_id(tx, [each for _, event_ids in unread for each in event_ids])
        for past, event_ids in unread:
            if not rows.keys() >= {*event_ids}:  # only an erasure changes these events
                raise BusyError(f"budget {past.place.path!r} is being erased; try again later")
            past.read(map(rows.__getitem__, event_ids), since)
    _fill_in_release_0_2(tx, [past for past in found if past.of_release_0_2])
    return found


def _fill_in_release_0_2(tx: Transaction, pasts: Sequence[Past]) -> None:
    indexes = {change.commit_index for past in pasts for change, _ in past.of_release_0_2}
    by_place = defaultdict(list)
    for event, hold in wallets.corrections_before(tx, indexes) if indexes else ():
        for place in lineage_of(hold.places):
            by_place[place].append((event, hold))
    for past in pasts:
        past.fill_in_release_0_2(by_place[past.place])


def usages(
    tx: Transaction, pasts: Sequence[Past], periods: Periods, *, pruned: bool
) -> list[Usage]:
    """Read the calls that are needed to divide the wallets' usage between these periods."""
    found = [Usage(past, periods) for past in pasts]
    read = partial(_read_calls, tx, pruned=pruned, narrow=len(pasts) == 1)
    read([(usage, stretch) for usage in found for stretch in usage.wanted()])
    read([(usage, stretch) for usage in found for stretch in usage.tied()])
    return found


def _read_calls(
    tx: Transaction, wanted: list[tuple[Usage, Stretch]], *, pruned: bool, narrow: bool
) -> None:
    if not wanted:
        return
    its_spans = [usage.span(stretch) for usage, stretch in wanted]
    first_usage, first_stretch = wanted[0]
    if narrow and first_stretch.since < its_spans[0].first - _LONG_BEFORE:
        its_spans[0] = spans.narrowed(tx, its_spans[0])
    resource, until = first_usage.past.resource, first_usage.periods.until
    found = spans.calls_in(tx, its_spans, resource, until, pruned=pruned)
    for (usage, stretch), span, calls in zip(wanted, its_spans, found, strict=True):
        usage.add(stretch, span, calls)
