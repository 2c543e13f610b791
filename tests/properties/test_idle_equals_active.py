"""Harmless calls, made anywhere in a history, change no later figure."""

from tests.properties.comparing import assert_same
from tests.properties.histories import CHANGES, EXTRAS, SPENDING, Author
from tests.properties.metered import RECORDS, Metered
from tests.properties.seated import SEAT_CHANGES, Seated

HARMLESS = ("credit_nothing", "credit_nothing", "ping", "ping", "balance", "reap")


class Restless(Author):
    def overrun(self):
        """Run up a debt while another hold stays open, for resets to pay off in an idle gap."""
        self.hold()
        self.hold()
        super().overrun()

    def wait(self):
        """Fill the gap with harmless calls: at its ends, inside it, and exactly at its resets."""
        start = self.now
        super().wait()
        end, self.now = self.now, start
        for _ in range(self.pick(0, 1) if end - start < self.length / 10 else 4):
            inside = self.now + (end - self.now) * self.random.random()
            instant = self.pick(self.now, inside.replace(microsecond=0), self.next_boundary(), end)
            self.now = min(instant, end)
            self.add(self.pick(*HARMLESS), self.budget())
        self.now = end


def write(seed):
    author = Restless(seed)
    author.write(28, SPENDING | CHANGES | EXTRAS | {"overrun": 5})
    return author.close_the_books()


def check(history, play):
    idle = [step for step in history if step.call not in HARMLESS]
    answers = zip(history, play(history), strict=True)
    active = [answer for step, answer in answers if step.call not in HARMLESS]
    assert_same(idle, idle=play(idle), active=active)


def test_idle_equals_active(hunt):
    must_see = [*HARMLESS, *CHANGES, "credit", "top_up", "lease", "refund", "refusal", "alert"]
    must_see += ["hold across a change", "debt", "rollover", "ended window"]
    hunt(write, check, usually=8, must_see=must_see)


class RestlessWithSeats(Seated, Restless):
    def term(self, kind, shape):
        """Often with rollover, which the number of seats caps, and sometimes postpaid."""
        term = super().term(kind, shape)
        if kind == "Allowance" and shape["per"]:
            term.options.update(self.some(0.6, rollover=self.pick(30, 500)))
            term.options.update(self.some(0.3, postpaid=self.pick(0, 40)))
        return term


def write_with_seats(seed):
    author = RestlessWithSeats(seed)
    author.write(28, SPENDING | CHANGES | EXTRAS | SEAT_CHANGES)
    return author.close_the_books()


def test_idle_equals_active_with_seats(hunt):
    must_see = [*HARMLESS, *CHANGES, *SEAT_CHANGES, "fewer seats", "rollover", "ended window"]
    hunt(write_with_seats, check, usually=6, must_see=must_see)


class RestlessAndMetered(Metered, Restless):
    pass


def write_metered(seed):
    author = RestlessAndMetered(seed)
    author.write(28, SPENDING | CHANGES | EXTRAS | RECORDS | {"revoke": 6})
    return author.close_the_books()


def test_idle_equals_active_with_postpaid_and_late_records(hunt):
    hunt(write_metered, check, usually=6, must_see=["record", "revoke", "invoice line", "debt"])
