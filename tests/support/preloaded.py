"""What the fork server imports once, so that no process that it starts has to."""

import gc
from importlib import import_module

for name in (
    *("budgetstore.exports", "budgetstore.llm", "budgetstore.migrations.history", "pytest"),
    *("sqlalchemy.dialects.postgresql", "sqlalchemy.dialects.sqlite"),
    *("sqlalchemy.ext.asyncio", "sqlalchemy.orm"),
    *("aiosqlite", "asyncpg", "psycopg", "psycopg2", "psycopg2.extras"),
):
    import_module(name)

gc.freeze()  # or each child's first full collection would copy all of the server's memory
