"""A Flask service that pays for each translation out of its customer's monthly budget.

There is no authentication: a real one takes the customer from its credentials.
"""

import os
import time

from flask import Flask, request
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import BigInteger, ForeignKey
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from budgetstore import (
    BudgetExceededError,
    BudgetStore,
    BusyError,
    DuplicateRequestError,
    Limit,
    usd,
)

WORD_PRICE, MOST_WORDS = usd(1), 5

Answer = tuple[dict[str, str], int]


class Base(DeclarativeBase):
    pass


class Customer(Base):
    __tablename__ = "customers"

    name: Mapped[str] = mapped_column(primary_key=True)


class Translation(Base):
    __tablename__ = "translations"

    id: Mapped[int] = mapped_column(primary_key=True)
    customer: Mapped[str] = mapped_column(ForeignKey(Customer.name))
    cost: Mapped[int] = mapped_column(BigInteger)


app = Flask(__name__)
app.config["SQLALCHEMY_DATABASE_URI"] = os.environ.get("DATABASE_URL", "sqlite:///translator.db")
db = SQLAlchemy(app, model_class=Base)
with app.app_context():
    store = BudgetStore(db.engine)  # connects on first use, so each worker gets its own


def call_provider(text: str) -> tuple[str, int]:
    """Stands in for a paid API, which bills a dollar for each word."""
    words = text.upper().split()[:MOST_WORDS]
    time.sleep(0.05)
    return " ".join(words), len(words) * WORD_PRICE


@app.cli.command("init-db")
def init_db() -> None:
    db.create_all()
    store.migrate()
    store.define_resource("cost", currency="USD", decimals=9)  # so that refusals show dollars


@app.post("/customers/<name>/<int:monthly_dollars>")
def sign_up(name: str, monthly_dollars: int) -> Answer:
    """One transaction makes the customer and its budget, so neither exists without the other."""
    if db.session.get(Customer, name):
        return {"error": "that name is taken"}, 409
    db.session.add(Customer(name=name))
    limits = {"cost": Limit(usd(monthly_dollars), per="month")}
    store.using(db.session).create_budget(name, limits=limits)
    db.session.commit()
    return {"name": name}, 201


@app.post("/customers/<name>/translations")
def translate(name: str) -> Answer:
    customer = db.get_or_404(Customer, name)
    text, key = request.form["text"], request.headers.get("Idempotency-Key")
    # The charge commits by itself, so no rollback of the session can erase a paid call.
    worst_case = {"cost": MOST_WORDS * WORD_PRICE}
    with store.budget(customer.name).spend(worst_case, request_id=key) as hold:
        translated, cost = call_provider(text)
        hold.commit({"cost": cost})
    db.session.add(Translation(customer=customer.name, cost=cost))
    db.session.commit()
    return {"text": translated}, 200


@app.errorhandler(BudgetExceededError)
def refused(error: BudgetExceededError) -> Answer:
    return {"error": str(error)}, 429


@app.errorhandler(DuplicateRequestError)
def repeated(error: DuplicateRequestError) -> Answer:
    return {"error": "that Idempotency-Key was already used"}, 409


@app.errorhandler(BusyError)
def busy(error: BusyError) -> Answer:
    return {"error": "try again"}, 503
