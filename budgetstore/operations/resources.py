"""Defining resources' units, and reading them. They are stored in the fence's row."""

from typing import get_args

from budgetstore.errors import ConflictError
from budgetstore.operations import fencing
from budgetstore.rules.core.state import Fence
from budgetstore.rules.plans.creation import IfExists
from budgetstore.storage.queries.fence import change_fence
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values import checks, units
from budgetstore.values.units import Resource, Resources
from budgetstore.work.executor import Executor


def define(executor: Executor, name: str, new: Resource, if_exists: IfExists) -> Resource:
    name = checks.text("name", name)
    checks.choice("if_exists", if_exists, *get_args(IfExists))

    def is_needed(defined: Resources) -> bool:
        old = defined.get(name, new)
        if old != new and if_exists == "verify":
            raise ConflictError(
                f"resource {name!r} is defined as {old}, so its stored amounts would change their "
                f"meaning as {new}; if the definition was wrong, pass if_exists='update'"
            )
        return name not in defined or (old != new and if_exists == "update")

    def write(tx: Transaction, fence: Fence) -> Fence:
        if not is_needed(fence.units):
            return fence
        return change_fence(tx, fence, resources=units.to_stored({**fence.units, name: new}))

    # Start-up code usually repeats a definition, which then needs no lock or write access.
    defined = listed(executor)
    if is_needed(defined):
        defined = fencing.change(executor, write).units
    return defined[name]


def listed(executor: Executor) -> Resources:
    return executor.transact(Intent.READ, lambda _, fence: fence.units)
