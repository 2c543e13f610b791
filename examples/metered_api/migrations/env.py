"""An ordinary async Alembic environment. Nothing here knows about budgetstore."""

import asyncio

from alembic import context
from metered_api.database import Base, make_engine
from sqlalchemy import Connection


def migrate(connection: Connection) -> None:
    context.configure(connection=connection, target_metadata=Base.metadata)
    context.run_migrations()


async def main() -> None:
    engine = make_engine()
    try:
        async with engine.begin() as connection:
            await connection.run_sync(migrate)
    finally:
        await engine.dispose()


asyncio.run(main())
