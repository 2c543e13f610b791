"""Answering what a budget has in use apart from its children, with little work under the lock."""

from collections.abc import Collection

from budgetstore.rules.limits.stock import OwnUse, OwnUsed
from budgetstore.storage.sums.answering import SumCache, TooMuchToSum
from budgetstore.storage.sums.figures import Subject
from budgetstore.storage.sums.parent_usage import OwnEvents, Reading, added_up
from budgetstore.storage.transaction import Transaction

MOST_CHILDREN_UNDER_LOCK = 1_000
# How many of the budget's own events may be read, and how many of its tree's passed over.
_UNDER_LOCK = 500, 20_000
_OUTSIDE_THE_LOCK = 50_000, 5_000_000  # beyond which it is quicker to add up the children again
_FREES_SEARCHED = 100


class _UnreadOwnUse(TooMuchToSum):
    def __init__(self, questions: list[OwnUse], kept: SumCache) -> None:
        self.question, self.needs, self.kept = questions[0], {}, kept
        self._subjects = [Subject(each.place, each.resource) for each in questions]
        self.subject = min(self._subjects, key=lambda each: (each.place.path, each.resource))

    def read(self, tx: Transaction) -> None:
        for subject in self._subjects:
            _read(tx, subject, self.kept)


def answers(
    questions: Collection[OwnUse], tx: Transaction, kept: SumCache, *, may_let_go: bool
) -> dict[OwnUse, OwnUsed]:
    """Raises TooMuchToSum, if the caller may let go, for all the questions that need it at once."""
    found, unread = {}, []
    for question in questions:
        subject = Subject(question.place, question.resource)
        if reading := kept.own_uses.get(subject):
            reading = OwnEvents(tx, subject).caught_up(reading, *_UNDER_LOCK)
            _keep(kept, subject, reading)
        elif share := added_up(tx, subject, MOST_CHILDREN_UNDER_LOCK):
            found[question] = OwnUsed(share, of_many=False)
            continue
        if reading is None and not may_let_go:
            reading = _read(tx, subject, kept)
        if reading is None:
            unread.append(question)
        else:
            found[question] = OwnUsed(reading.share, of_many=True)
    if unread:
        raise _UnreadOwnUse(unread, kept)
    return found


def _read(tx: Transaction, subject: Subject, kept: SumCache) -> Reading | None:
    """By the quickest way that works. Under the lock, the last of them always does."""
    events, reading = OwnEvents(tx, subject), kept.own_uses.get(subject)
    reading = reading and events.caught_up(reading, *_OUTSIDE_THE_LOCK)
    if reading is None and (start := events.recorded(_FREES_SEARCHED) or events.at_creation()):
        reading = events.caught_up(start, *_OUTSIDE_THE_LOCK)
    reading = reading or events.read()
    _keep(kept, subject, reading)
    return reading


def _keep(kept: SumCache, subject: Subject, reading: Reading | None) -> None:
    if reading is not None:
        kept.own_uses[subject] = reading
