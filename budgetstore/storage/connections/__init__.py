"""The store's own connections: its pool, the drivers below SQLAlchemy, and their errors."""
