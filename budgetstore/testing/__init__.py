"""Help for testing code that spends. The fixtures are in `budgetstore.testing.plugin`.

Every pytest run imports this package, so importing it must not load SQLAlchemy or a driver.
"""

from budgetstore.testing.clock import Clock
from budgetstore.testing.joining import joined

__all__ = ["Clock", "joined"]
