"""`prune` changes no later answer, except that a call may raise `HistoryPrunedError`."""

from tests.properties.comparing import assert_same
from tests.properties.histories import CHANGES, EXTRAS, SECOND, SPENDING, Author
from tests.properties.seated import SEAT_CHANGES, Seated


class Pruning(Author):
    def prune(self):
        """Often just after a change that members have yet to take on, or just before one."""
        if self.chance(0.4):
            self.change_terms()
        self.now += SECOND
        self.add("prune", "all", before=self.pick(self.now, self.now, self.now - self.within(2)))
        if self.chance(0.4):
            self.change_terms()


def write(seed):
    author = Pruning(seed)
    author.write(30, SPENDING | CHANGES | EXTRAS | {"consume": 16, "prune": 8})
    return author.close_the_books()


def check(history, play):
    kept = [
        (step, answer)
        for step, answer in zip(history, play(history), strict=True)
        if step.call != "prune" and answer != {"error": "HistoryPrunedError"}
    ]
    steps = [step for step, _ in kept]
    assert_same(steps, pruned=[answer for _, answer in kept], unpruned=play(steps))


def test_prune_changes_no_later_answer(hunt):
    must_see = [
        *CHANGES,
        "pruned hold",
        "credit",
        "refusal",
        "hold across a change",
        "ended window",
    ]
    hunt(write, check, usually=13, must_see=must_see)


class PruningWithSeats(Seated, Pruning):
    pass


def write_with_seats(seed):
    author = PruningWithSeats(seed)
    author.write(30, SPENDING | CHANGES | EXTRAS | SEAT_CHANGES | {"consume": 16, "prune": 8})
    return author.close_the_books()


def test_prune_changes_no_later_answer_with_seats(hunt):
    must_see = [*CHANGES, *SEAT_CHANGES, "fewer seats", "pruned hold", "ended window"]
    hunt(write_with_seats, check, usually=6, must_see=must_see)
