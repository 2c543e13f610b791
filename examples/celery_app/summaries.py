"""A Celery task that pays for each attempt once, however often its message is delivered."""

import os

from celery import Celery, Task
from celery.exceptions import Ignore
from sqlalchemy import create_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from budgetstore import BudgetStore, DuplicateRequestError, usd

WORST_CASE = {"cost": usd("0.10")}  # of one attempt

app = Celery("summaries")  # reads CELERY_BROKER_URL and CELERY_RESULT_BACKEND
engine = create_engine(os.environ.get("DATABASE_URL", "sqlite:///summaries.db"))
store = BudgetStore(engine)  # connects on first use, so each worker process gets its own


class Base(DeclarativeBase):
    pass


class Document(Base):
    __tablename__ = "documents"

    id: Mapped[int] = mapped_column(primary_key=True)
    customer: Mapped[str]
    text: Mapped[str]
    summary: Mapped[str | None]


def call_provider(text: str, retries: int) -> tuple[str, int]:
    """Stands in for a paid API, which fails the first attempt at a text that asks it to."""
    if retries == 0 and text.startswith("unreachable"):
        raise ConnectionRefusedError
    if retries == 0 and text.startswith("slow"):
        raise TimeoutError
    return text.split(".")[0], usd("0.03")


@app.task(bind=True, autoretry_for=(ConnectionRefusedError, TimeoutError), retry_backoff=True)
def summarise(self: Task, document_id: int) -> None:
    # A retry is another paid call, so it has another id. A second delivery has the same one.
    attempt = f"{self.request.id}:{self.request.retries}"
    with Session(engine) as session, session.begin():
        document = session.get_one(Document, document_id)
        try:
            hold = store.budget(document.customer).spend(WORST_CASE, request_id=attempt)
        except DuplicateRequestError:
            raise Ignore from None  # the first delivery gives the result
        with hold:  # after a timeout the bill is unknown, so leaving charges in full
            try:
                summary, cost = call_provider(document.text, self.request.retries)
            except ConnectionRefusedError:
                hold.release()  # the request was never sent
                raise
            hold.commit({"cost": cost})
        document.summary = summary


if __name__ == "__main__":
    Base.metadata.create_all(engine)
    store.migrate()
    money = store.define_resource("cost", currency="USD", decimals=9).format
    store.create_budget("acme", limits={"cost": usd(1)}, if_exists="keep")
    with Session(engine) as session:
        session.add(document := Document(customer="acme", text="slow to start. Then fine."))
        session.commit()
        summarise.delay(document.id).get(timeout=60)
        session.refresh(document)
        print(f"{document.summary!r}; {money(store.budget('acme').remaining('cost'))} left")
