"""The changes that a person can make, by the name of each one's page."""

from budgetstore.console.actions.action import Action
from budgetstore.console.actions.calls import Refund, Release
from budgetstore.console.actions.credits import Credit, Revoke, TopUp
from budgetstore.console.actions.terms import ChangeLimit, ChangePlan, Resume, Suspend

ACTIONS: dict[str, type[Action]] = {
    "credit": Credit,
    "revoke": Revoke,
    "top-up": TopUp,
    "refund": Refund,
    "release": Release,
    "change-plan": ChangePlan,
    "change-limit": ChangeLimit,
    "suspend": Suspend,
    "resume": Resume,
}
