"""Histories whose limits are mostly per seat, and whose budgets change seats and restart."""

from tests.properties.histories import ANN, ORG, Author

SEAT_CHANGES = {"set_seats": 7, "restart": 3}


class Seated(Author):
    """Put it before another author, to give that author's histories seats."""

    def seats(self):
        return self.pick(0, 1, 1, 2, 3, 5)

    def term(self, kind, shape):
        term = super().term(kind, shape)
        return term._replace(options=term.options | self.some(0.8, per_seat=self.chance(0.9)))

    def create(self, budget):
        super().create(budget)
        self.steps[-1].options["seats"] = 4 if budget == ANN else self.seats()

    def move(self, **options):
        super().move(**options, **self.some(0.5, seats=self.seats()))

    def set_seats(self):
        self.add("set_seats", self.budget(), seats=self.seats())

    def restart(self):
        self.take_own_instant()
        budget, plan = self.pick(ORG, ORG, self.budget()), self.plan()
        if budget == ORG:
            self.calendar["anchor"] = self.now
        self.add("restart", budget, plan=plan, **self.some(0.3, seats=self.seats()))
