"""Answering the rules' questions that need a sum of many rows, without keeping others waiting.

A few rows are added up at once, under the account's lock. A call that needs more releases its
lock, sums the rows, and keeps the result in its store's cache. When it has the lock again, it only
adds the events that came since. Later calls reuse the cached sum in the same way.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy.util import LRUCache

from budgetstore.rules.credits.drawn import Drawings, Drawn
from budgetstore.rules.limits.stock import OwnUse, OwnUsed
from budgetstore.rules.limits.windows import Tallied, Tally
from budgetstore.storage.sums import cached_sums, parent_usage
from budgetstore.storage.sums.cached_sums import CachedSum, Need
from budgetstore.storage.sums.figures import CREDITS, SHARE, Subject
from budgetstore.storage.sums.parent_usage import CachedUsage, OwnEvents
from budgetstore.storage.transaction import Transaction
from budgetstore.values.limit_names import rolling_length

MOST_SUMMED_UNDER_LOCK = 2_000  # holds and checkpoints
MOST_CHILDREN_UNDER_LOCK = 1_000
MOST_REPLAYED_UNDER_LOCK = 1_000  # events
_MOST_REPLAYED = 50_000  # events; with more, it is quicker to add up the holds again
# To update a parent's usage: how many of its own events may be read, and how many others skipped.
_UNDER_LOCK, _OUTSIDE_THE_LOCK = (500, 20_000), (50_000, 5_000_000)
_FREES_SEARCHED = 100  # how many of a parent's latest frees are searched for its recorded usage
_MOST_CACHED = 256
_MOST_DETAIL = 20_000  # a cached sum with more edges and subtotals than this is read afresh


class SumCache:
    """The sums that a store has read lately. Each is checked against the journal on every use."""

    def __init__(self) -> None:
        self.calls: LRUCache[Subject, CachedSum] = LRUCache(_MOST_CACHED, threshold=0)
        self.parents: LRUCache[Subject, CachedUsage] = LRUCache(_MOST_CACHED, threshold=0)
        self.readers: dict[Subject, object] = {}  # the caller that is now summing each subject


@dataclass(eq=False, repr=False)
class TooMuchToSum(Exception):
    """The sum is too long to do under the lock. Release the lock, call `read`, and ask again."""

    question: Tally | Drawn | OwnUse
    kept: SumCache
    needs: dict[Subject, Need]  # the sums of past calls to read
    parents: list[Subject]  # the parents whose own usage to read

    @property
    def subject(self) -> Subject:
        """The subject to take the summing lock on. Callers with the same needs pick the same."""
        return min([*self.needs, *self.parents], key=lambda each: (each.place.path, each.resource))

    def read(self, tx: Transaction) -> None:
        for subject, need in self.needs.items():
            cached = _updated_sum(tx, self.kept, subject, need, _MOST_REPLAYED)
            self.kept.calls[subject] = (cached or cached_sums.read(tx, subject, need)).to_keep(tx)
        for subject in self.parents:
            _read_parent(tx, self.kept, subject)


def sum_calls(
    questions: Collection[Tally | Drawn], tx: Transaction, kept: SumCache, *, may_let_go: bool
) -> dict[Any, Any]:
    """Answer by question. With `may_let_go`, raise one TooMuchToSum for all the long sums."""
    sums, too_long, blocked = {}, {}, None
    for subject in dict.fromkeys(map(_subject, questions)):
        its = [each for each in questions if _subject(each) == subject]
        need, most = _need(its), MOST_REPLAYED_UNDER_LOCK if may_let_go else _MOST_REPLAYED
        summed = cached_sums.read_if_short(tx, subject, need, MOST_SUMMED_UNDER_LOCK)
        summed = summed or _updated_sum(tx, kept, subject, need, most)
        if summed or not may_let_go:
            sums[subject] = summed or cached_sums.read(tx, subject, need)
        else:
            too_long[subject], blocked = need, blocked or its[0]
    if blocked:
        raise TooMuchToSum(blocked, kept, too_long, [])
    return {each: _answer(each, sums[_subject(each)]) for each in questions}


def _updated_sum(
    tx: Transaction, kept: SumCache, subject: Subject, need: Need, most: int
) -> CachedSum | None:
    """Bring a cached sum up to date, if there is a usable one at most `most` events behind."""
    cached = kept.calls.get(subject)
    if cached is None or len(cached.need.edges) + len(cached.subtotals) > _MOST_DETAIL:
        return None
    usable = cached.meets(need) and cached.is_still_valid(tx)
    return cached.caught_up(tx, need, most) if usable else None


def _subject(question: Tally | Drawn | OwnUse) -> Subject:
    return Subject(question.place, question.resource)


def _need(questions: Collection[Tally | Drawn]) -> Need:
    edges = set()
    for question in questions:
        if isinstance(question, Drawn):
            edges |= {question.since, question.until}
        else:
            edges |= {
                at for end, start, per in question.keys for at in (start, end - rolling_length(per))
            }
    return Need(tuple(sorted(edges)), any(isinstance(each, Drawn) for each in questions))


def _answer(question: Tally | Drawn, summed: CachedSum) -> Tallied | Drawings:
    unrecorded = summed.unrecorded
    if isinstance(question, Drawn):
        total = summed.total(question.since, question.until)
        paid = {payer: amount for payer, amount in total.items() if amount and payer not in SHARE}
        by_allowance = {payer: amount for payer, amount in paid.items() if payer != CREDITS}
        complete = unrecorded.last_admitted_at < question.since
        return Drawings(by_allowance, sum(paid.values()), total["reserved"], complete)
    shares = []
    for ends_at, starts_at, per in question.keys:
        total = summed.total(starts_at, ends_at - rolling_length(per))
        # Release 0.2.0 kept pruned calls only as a total for each window.
        if not rolling_length(per):
            total.update(unrecorded.by_window.get((starts_at, ends_at), {}))
        shares.append((total["consumed"], total["reserved"], total["unaccounted"], total["owed"]))
    return Tallied(shares, unrecorded.last_admitted_at)


def sum_parents(
    questions: Collection[OwnUse], tx: Transaction, kept: SumCache, *, may_let_go: bool
) -> dict[OwnUse, OwnUsed]:
    """Find what parents use apart from their children. Raises as `sum_calls` does."""
    found = {}
    for question in questions:
        subject = _subject(question)
        if usage := kept.parents.get(subject):
            usage = OwnEvents(tx, subject).caught_up(usage, *_UNDER_LOCK)
        elif share := parent_usage.from_counters(tx, subject, MOST_CHILDREN_UNDER_LOCK):
            found[question] = OwnUsed(share, of_many=False)
            continue
        if usage := usage or (None if may_let_go else _read_parent(tx, kept, subject)):
            kept.parents[subject], found[question] = usage, OwnUsed(usage.share, of_many=True)
    if too_long := [each for each in questions if each not in found]:
        raise TooMuchToSum(too_long[0], kept, {}, [*map(_subject, too_long)])
    return found


def _read_parent(tx: Transaction, kept: SumCache, subject: Subject) -> CachedUsage | None:
    """Try the quickest ways first. None if a write got in the way, which the lock rules out."""
    events, usage = OwnEvents(tx, subject), kept.parents.get(subject)
    usage = usage and events.caught_up(usage, *_OUTSIDE_THE_LOCK)
    if usage is None and (start := events.recorded(_FREES_SEARCHED) or events.at_creation()):
        usage = events.caught_up(start, *_OUTSIDE_THE_LOCK)
    if usage := usage or events.read():
        kept.parents[subject] = usage
    return usage
