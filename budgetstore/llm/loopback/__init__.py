"""A stand-in for the providers, on 127.0.0.1, for trying a cap with no key and no bill."""

from budgetstore.llm.loopback.replies import Reply, Served
from budgetstore.llm.loopback.server import Loopback

__all__ = ["Loopback", "Reply", "Served"]
