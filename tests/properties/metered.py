"""Histories with postpaid allowances, late records, priced packs and chargebacks."""

from tests.properties.histories import BOB, OUTSIDER, Author

RECORDS = {"record": 9}


class Metered(Author):
    """Put it before another author, to give that author's histories these features."""

    allowances = (0, 20, 50, 100, 200)
    postpaid_caps = (0, 40, 40, 300)

    def term(self, kind, shape):
        term = super().term(kind, shape)
        if kind == "Allowance" and shape["per"]:
            term.options.update(self.some(0.7, postpaid=self.pick(*self.postpaid_caps)))
        return term

    def record(self):
        name, cost = f"h{next(self.ids)}", self.cost()
        self.settled[name] = cost
        earlier = self.pick(*self.steps).at, self.now - self.within(1), self.now - self.within(5)
        options = self.some(0.15, also=[self.pick(OUTSIDER, BOB)])
        self.add("record", self.budget(), name=name, cost=cost, at=self.pick(*earlier), **options)

    def credit(self):
        super().credit()
        self.steps[-1].options.update(self.some(0.7, price=self.pick(7, 999)))

    def revoke(self):
        if self.purchases:
            budget, name = self.pick(*self.purchases)
            options = self.some(0.5, amount=self.pick(10, 25), debt=True)
            self.add("revoke", budget, name=name, **options)
