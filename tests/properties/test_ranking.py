"""Ranking by use misses no budget, however long it has been idle and whatever it has missed."""

import pytest

from budgetstore.operations.reports import ranking
from tests.properties.histories import CHANGES, EXTRAS, ORG, SPENDING, Author
from tests.properties.metered import RECORDS, Metered
from tests.properties.player import Player
from tests.properties.seated import SEAT_CHANGES, Seated


class Watcher(Player):
    """Ranks before each step, when every budget has been idle, and again after it."""

    def answer(self, step):
        self.clock.set(step.at)
        self.compare()
        answer = super().answer(step)
        self.compare()
        return answer

    def compare(self):
        store = self.stores[0]
        shares = {s.path: s.tightest[1].share for s in store.snapshots() if s.tightest}
        expected = sorted((-share, path) for path, share in shares.items() if share)
        self.seen["partly used"] += any(0 < share < 1 for share in shares.values())
        self.seen["several ranked"] += len(expected) > 1
        for top in (None, ORG) if ORG in self.paths else ():
            # With room for one, a budget whose bound is too low is never looked at.
            ranked = self.stores[1].snapshots(budget=top, order="use", limit=1)
            inside = [each for each in expected if each[1].startswith(top or "")]
            assert [(-s.tightest[1].share, s.path) for s in ranked] == inside[:1]
        assert [s.path for s in store.snapshots(order="use")] == [path for _, path in expected]


@pytest.fixture
def play(lend, budgetstore_db, seen, monkeypatch):
    monkeypatch.setattr(ranking, "WORTH_KEEPING", 0)
    exact = ranking._exact

    def checked(snapshot, bound):
        entry = exact(snapshot, bound)
        assert -bound[0] >= -entry[0], "the bound is below the real share"
        return entry

    monkeypatch.setattr(ranking, "_exact", checked)

    def play(history):
        with lend(budgetstore_db) as url:
            return Watcher(url, seen).play(history)

    return play


def write(seed):
    author, steps = [(Author, {}), (Seated, SEAT_CHANGES), (Metered, RECORDS)][seed % 3]
    return author(seed).write(28, SPENDING | CHANGES | EXTRAS | steps)


def test_ranking_equals_sorted_snapshots(hunt):
    must_see = ["partly used", "several ranked", *CHANGES, "credit"]
    hunt(write, lambda history, play: play(history), usually=4, must_see=must_see)
