"""A budget's windows that have ended: those of its limits, and the periods of its allowances."""

from collections.abc import Collection
from functools import partial
from itertools import islice

from budgetstore.rules import views
from budgetstore.rules.core.state import Counter
from budgetstore.rules.credits.views import used_periods
from budgetstore.rules.credits.wallet.editor import EndedPeriods
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.storage.queries import listing
from budgetstore.storage.transaction import Intent
from budgetstore.values.limit_names import ALLOWANCE, rolling_length
from budgetstore.values.paths import Place
from budgetstore.values.records import Window
from budgetstore.work.executor import Executor


def ended_windows(
    executor: Executor, place: Place, resource: str, per: str | None, ended_by: int, most: int
) -> list[Window]:
    """List the windows, newest first. Resets that are due but not yet stored are included."""

    def look(ledger: Ledger) -> tuple[list[Counter], list[EndedPeriods]]:
        unwritten = views.unwritten_windows(ledger, place, resource)
        periods = used_periods(ledger, place, resource, ended_by)
        wanted = (each for each in periods if per is None or each.allowance == ALLOWANCE + per)
        return unwritten, [*islice(wanted, most)]

    unwritten, periods = executor.view(place.account, look)
    enough = most + len(unwritten)  # each may replace a stored window
    stored = executor.transact(
        Intent.LIST, lambda tx, _: listing.past_windows(tx, place, resource, per, ended_by, enough)
    )
    counters = {each.key: each for each in stored} | {
        each.key: each
        for each in unwritten
        if each.ends_at <= ended_by and per in (None, each.per) and not rolling_length(each.per)
    }
    windows = [
        *map(partial(views.past_window, place.path), _as_cut_short(counters.values())),
        *map(partial(views.past_period, place.path), periods),
    ]
    windows.sort(key=lambda window: (window.resets_at, window.starts_at), reverse=True)
    return windows[:most]


def _as_cut_short(counters: Collection[Counter]) -> list[Counter]:
    """Leave out each window that a restart replaced by a shorter, as the stored query does."""
    first_ends = {
        (c.per, c.starts_at): c.ends_at for c in sorted(counters, key=lambda c: -c.ends_at)
    }
    return [
        each
        for each in counters
        if each.window_limit is not None or each.ends_at == first_ends[each.per, each.starts_at]
    ]
