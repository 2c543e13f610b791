"""Help for testing code that spends. The fixtures are in `budgetstore.testing.plugin`.

Every pytest run imports this package, so it loads only the standard library.
"""

from budgetstore.testing.clock import Clock
from budgetstore.testing.joining import joined

__all__ = ["Clock", "joined"]
