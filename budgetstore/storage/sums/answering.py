"""Answering the questions that add up past calls, without keeping other callers waiting.

A few holds are added up on the spot. A call that needs the sum of many lets go of its lock, and
reads them into a draft that its handle keeps. Under the lock again, it has only to catch up with
the events since. Later reads on that handle use the same draft, until a write stores the sum.
"""

from collections.abc import Collection
from typing import Any

from sqlalchemy.util import LRUCache

from budgetstore.rules.credits.drawn import Drawings, Drawn
from budgetstore.rules.ledger.facts import Question
from budgetstore.rules.limits.windows import Tallied, Tally
from budgetstore.storage.sums import cached_sums, figures
from budgetstore.storage.sums.cached_sums import CachedSum, Need
from budgetstore.storage.sums.figures import CREDITS, SHARE, Subject
from budgetstore.storage.sums.parent_usage import Reading
from budgetstore.storage.transaction import Transaction
from budgetstore.values.limit_names import lag

MOST_SUMMED_UNDER_LOCK = 2_000  # rows
MOST_REPLAYED_UNDER_LOCK = 1_000  # events
_MOST_REPLAYED = 50_000  # events, beyond which it is quicker to add up the holds again
_MOST_KEPT = 256  # drafts, and as many readings of own use
_MOST_DETAIL = 20_000  # edges and subtotals that a draft may gather before it is read afresh


class SumCache:
    """The drafts that a handle has read lately. Each is checked whenever it is used."""

    def __init__(self) -> None:
        self._kept: LRUCache[Subject, CachedSum] = LRUCache(_MOST_KEPT, threshold=0)
        self.own_uses: LRUCache[Subject, Reading] = LRUCache(_MOST_KEPT, threshold=0)
        self.readers: dict[Subject, object] = {}  # who on this handle is reading each now

    def get(self, tx: Transaction, subject: Subject) -> CachedSum | None:
        draft = self._kept.get(subject)
        return draft if draft and draft.is_of_this_history(tx) else None

    def read(self, tx: Transaction, subject: Subject, need: Need) -> None:
        draft = self.get(tx, subject)
        draft = draft and _caught_up(tx, draft, need, _MOST_REPLAYED)
        self._kept[subject] = (draft or cached_sums.read(tx, subject, need)).to_keep(tx)


class TooMuchToSum(Exception):
    """There is too much to add up under the lock. Let go, call `read`, and ask again."""

    def __init__(self, question: Tally | Drawn, needs: dict[Subject, Need], kept: SumCache) -> None:
        self.question: Question[Any] = question
        self.needs, self.kept = needs, kept
        # Lock on the smallest subject, so that callers with the same questions share one lock.
        self.subject = min(needs, key=lambda each: (each.place.path, each.resource))

    def read(self, tx: Transaction) -> None:
        for subject, need in self.needs.items():
            self.kept.read(tx, subject, need)


def answers(
    questions: Collection[Tally | Drawn], tx: Transaction, kept: SumCache, *, may_let_go: bool
) -> dict[Any, Any]:
    """Raises TooMuchToSum, if the caller may let go, for all the questions that need it at once."""
    needs: dict[Subject, Need] = {}
    for subject in {*map(_subject, questions)}:
        needs[subject] = _need([each for each in questions if _subject(each) == subject])
    ready = {each: _draft(tx, kept, each, need, may_let_go) for each, need in needs.items()}
    found: dict[Any, Any] = {}
    for question in questions:
        draft = ready[_subject(question)]
        if draft is None:
            raise TooMuchToSum(question, {s: needs[s] for s in needs if ready[s] is None}, kept)
        if isinstance(question, Tally):
            found[question] = _tallied(question, draft)
        else:
            found[question] = _drawn(question, draft)
    return found


def _draft(
    tx: Transaction, kept: SumCache, subject: Subject, need: Need, may_let_go: bool
) -> CachedSum | None:
    """None if it would take too long, and the caller may let go."""
    if short := cached_sums.read_if_short(tx, subject, need, MOST_SUMMED_UNDER_LOCK):
        return short
    most = MOST_REPLAYED_UNDER_LOCK if may_let_go else _MOST_REPLAYED
    draft = kept.get(tx, subject)
    draft = draft and _caught_up(tx, draft, need, most)
    return draft if draft or may_let_go else cached_sums.read(tx, subject, need)


def _caught_up(tx: Transaction, draft: CachedSum, need: Need, most: int) -> CachedSum | None:
    is_small = len(draft.need.edges) + len(draft.subtotals) <= _MOST_DETAIL
    return draft.caught_up(tx, need, most) if is_small and draft.meets(need) else None


def _subject(question: Tally | Drawn) -> Subject:
    return Subject(question.place, question.resource)


def _need(questions: Collection[Tally | Drawn]) -> Need:
    edges = set()
    for question in questions:
        if isinstance(question, Drawn):
            edges |= {question.since, question.until}
        else:
            edges |= {at for end, start, per in question.keys for at in (start, end - lag(per))}
    return Need(tuple(sorted(edges)), any(isinstance(each, Drawn) for each in questions))


def _tallied(question: Tally, draft: CachedSum) -> Tallied:
    totals = []
    for ends_at, starts_at, per in question.keys:
        total = draft.total(starts_at, ends_at - lag(per))
        if not lag(per):  # add what 0.2 pruned, which it kept by a window's start and end alone
            total.update(draft.unrecorded.by_window.get((starts_at, ends_at), {}))
        totals.append(figures.share_in(total))
    return Tallied(totals, draft.unrecorded.last_admitted_at)


def _drawn(question: Drawn, draft: CachedSum) -> Drawings:
    total = draft.total(question.since, question.until)
    paid = {payer: amount for payer, amount in total.items() if amount and payer not in SHARE}
    by_allowance = {payer: amount for payer, amount in paid.items() if payer != CREDITS}
    complete = draft.unrecorded.last_admitted_at < question.since
    return Drawings(by_allowance, sum(paid.values()), total["reserved"], complete)
