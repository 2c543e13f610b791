"""With no rollover, lot, overage or growth, an `Allowance` answers as a `Limit` does."""

from tests.properties.comparing import assert_same
from tests.properties.histories import CHANGES, PLANS, SECOND, SPENDING, Author, Term
from tests.properties.seated import SEAT_CHANGES, Seated

WINDOW = ("consumed", "reserved", "starts_at", "resets_at", "remaining")


class OneAllowance(Author):
    """Every budget has the same one allowance throughout, since a new one would start full."""

    def choose_shapes(self):
        self.calendars_move = self.chance(0.7)
        return [("Allowance", {"per": None if self.chance(0.15) else self.short})]

    def plan(self):
        return self.pick(*PLANS)

    def terms(self):
        return [self.term(*self.shapes[0])]

    def term(self, kind, shape):
        movable = self.calendars_move and shape["per"]
        calendar = self.some(0.2, **self.new_calendar()) if movable else {}
        return Term(kind, self.pick(0, 50, 100, 200, 300, 500), shape | calendar)

    def set_calendar(self):
        if self.calendars_move:
            super().set_calendar()

    def wait(self):
        if self.chance(0.5):
            self.look()
        super().wait()


def write(seed):
    author = OneAllowance(seed)
    author.write(30, SPENDING | CHANGES | {"consume": 14})
    return author.close_the_books()


def with_limits(step):
    if "terms" not in step.options:
        return step
    terms = [term._replace(kind="Limit") for term in step.options["terms"]]
    return step._replace(options={"terms": terms})


def may_move_a_calendar(step):
    terms, calendar = step.options.get("terms", ()), {"tz", "anchor"}
    return step.call == "set_calendar" or any(term.options.keys() & calendar for term in terms)


def comparable(history, answers):
    """What the two kinds have in common. Their `limit` and `reason` differ by design."""
    moved = False
    for step, answer in zip(history, answers, strict=True):
        moved = moved or may_move_a_calendar(step)
        windows, ended = answer.get("windows", ()), () if moved else answer.get("history", ())
        yield {
            "error": answer.get("error"),
            "remaining": answer.get("left"),
            "windows": {w["scope"]: {name: w[name] for name in WINDOW} for w in windows},
            "history": {str(w["starts_at"]): w["consumed"] for w in ended if w["consumed"]},
        }


def check(history, play):
    allowance = comparable(history, play(history))
    limit = comparable(history, play([with_limits(step) for step in history]))
    assert_same(history, allowance=allowance, limit=limit)


def test_an_allowance_answers_as_a_limit_does(hunt):
    must_see = [*CHANGES, "release", "refund", "refusal", "hold across a change", "ended window"]
    hunt(write, check, usually=6, must_see=must_see)


class OneAllowanceWithSeats(Seated, OneAllowance):
    def restart(self):
        self.now += SECOND  # only a `Limit` counts a call of the same instant in the new period
        super().restart()


def write_with_seats(seed):
    author = OneAllowanceWithSeats(seed)
    author.write(30, SPENDING | CHANGES | SEAT_CHANGES | {"consume": 14})
    return author.close_the_books()


def test_an_allowance_answers_as_a_limit_does_with_seats(hunt):
    hunt(write_with_seats, check, usually=5, must_see=[*SEAT_CHANGES, "fewer seats", "refusal"])
