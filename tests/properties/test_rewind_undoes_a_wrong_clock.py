"""A call from a clock that is far ahead, once rewound, changes no later balance."""

from functools import partial

from tests.properties.comparing import assert_same
from tests.properties.histories import BUDGETS, CHANGES, EXTRAS, SPENDING, Author
from tests.properties.seated import SEAT_CHANGES, Seated


class Stumbling(Author):
    """Has long periods, since the store lets a reset or a move come a few minutes early."""

    periods = (("day", "week"), ("day", "month"), ("month", "year"))

    def stumble(self):
        self.add("stumble", self.budget(), ahead=self.pick(self.within(3), self.within(400)))
        self.add("balance", self.budget())


class StumblingWithSeats(Seated, Stumbling):
    pass


def write(seed, kind=Stumbling, weights=SPENDING | CHANGES | EXTRAS):
    author = kind(seed)
    author.write(25, weights | {"stumble": 10, "look": 0})
    author.wait()
    for budget in BUDGETS:
        author.add("balance", budget)
    return author.steps


def unless_empty(answers):
    """An allowance that came early leaves an empty balance where there would have been none."""
    empty = {"available": 0, "debt": 0, "lots": ()}.items()
    return [{"error": "InvalidInputError"} if empty <= each.items() else each for each in answers]


def check(history, play):
    steady = [step for step in history if step.call != "stumble"]
    answers = zip(history, play(history), strict=True)
    rewound = [answer for step, answer in answers if step.call != "stumble"]
    assert_same(steady, steady=unless_empty(play(steady)), rewound=unless_empty(rewound))


def test_a_rewind_undoes_a_wrong_clock(hunt):
    hunt(write, check, usually=8, must_see=[*CHANGES, "stumble", "credit", "hold across a change"])


def test_a_rewind_undoes_a_wrong_clock_with_seats(hunt):
    weights = SPENDING | CHANGES | EXTRAS | SEAT_CHANGES
    with_seats = partial(write, kind=StumblingWithSeats, weights=weights)
    hunt(with_seats, check, usually=5, must_see=["stumble", "fewer seats"])
