"""The code under test. It knows nothing of how it is tested."""

from collections.abc import Callable

from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from budgetstore import BudgetStore, usd


class Base(DeclarativeBase):
    pass


class Report(Base):
    __tablename__ = "reports"

    id: Mapped[int] = mapped_column(primary_key=True)
    customer: Mapped[str]
    text: Mapped[str]


def order_report(
    session: Session, store: BudgetStore, customer: str, write: Callable[[], tuple[str, int]]
) -> None:
    """Pay `write` for a report, up to $60, and keep it."""
    with store.budget(customer).spend({"cost": usd(60)}) as hold:
        text, cost = write()
        hold.commit({"cost": cost})
    session.add(Report(customer=customer, text=text))
    session.commit()
