"""The application's own database and tables. budgetstore's tables sit beside them."""

import os

from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


def make_engine() -> AsyncEngine:
    return create_async_engine(os.environ.get("DATABASE_URL", "sqlite+aiosqlite:///metered.db"))


class Base(DeclarativeBase):
    pass


class Tenant(Base):
    __tablename__ = "tenants"

    name: Mapped[str] = mapped_column(primary_key=True)
    email: Mapped[str]
