"""What every action has: a form, a reason, and an id that makes a second sending a replay."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, time
from typing import ClassVar

from budgetstore import Budget, BudgetOverflowError, BudgetStore, Decision, InvalidInputError
from budgetstore.console.problems import bad_input, not_allowed
from budgetstore.console.visit import Visit


@dataclass(frozen=True)
class Field:
    """One input. `kind` is an HTML input's type, or "select", or "amount" of a `resource`."""

    name: str
    label: str
    kind: str = "text"
    value: str = ""
    hint: str = ""
    required: bool = True
    choices: Mapping[str, str] = field(default_factory=dict)
    resource: str | None = None


class Action(ABC):
    title: ClassVar[str]
    explanation: ClassVar[str]
    done: ClassVar[str]  # what the next page says
    is_drastic: ClassVar[bool] = False
    # Whether a customer with write access may do this to the budgets below their own.
    is_for_customers: ClassVar[bool] = False

    subject: str  # what is being changed, to show above the form
    back: str  # the page to return to

    def __init__(self, visit: Visit) -> None:
        if not self.is_allowed(visit, visit.optional("path")):
            raise not_allowed("You can look, but you cannot make this change.")
        self.visit, self.form = visit, visit.request.form

    @classmethod
    def is_allowed(cls, visit: Visit, path: str | None = None) -> bool:
        if visit.access.is_customer and not (cls.is_for_customers and path != visit.read.home):
            return False
        return visit.access.write

    def fields(self) -> list[Field]:
        return []

    @abstractmethod
    def run(self, store: BudgetStore, once: str) -> Decision:
        """Make the change. `once` is the same each time that one form is sent."""

    def chosen(self, name: str, choices: Mapping[str, object]) -> str:
        if (value := self.form.get(name, "")) not in choices:
            raise bad_input("Choose one from the list.", name)
        return value

    def amount(self, name: str, resource: str, *, least: int = 1) -> int:
        """What was typed, which is in whole units such as dollars."""
        text = self.form.get(name, "").strip().removesuffix(f" {resource}")
        if not text:
            raise bad_input("Enter an amount.", name)
        if re.fullmatch(r"[0-9.,]+ ?[kKmMbB]", text):
            raise bad_input("Write all the digits out, such as 5,000 for 5k.", name)
        try:
            amount = self.visit.units.of(resource).parse(text)
        except InvalidInputError as error:
            raise bad_input(f"The {error}.", name) from None
        except BudgetOverflowError:
            raise bad_input("That is more than can be stored.", name) from None
        if amount < least:
            raise bad_input("Enter an amount above zero.", name)
        return amount

    def whole_number(self, name: str) -> int | None:
        if not (text := self.form.get(name, "").strip()):
            return None
        if not (text.isascii() and text.isdigit() and len(text) < 19):
            raise bad_input("Enter a whole number.", name)
        return int(text)

    def future_day(self, name: str) -> datetime | None:
        """The start of the day that was chosen, in the viewer's zone."""
        if not (text := self.form.get(name)):
            return None
        try:
            day = date.fromisoformat(text)
        except ValueError:
            raise bad_input("Enter a date, such as 2027-01-31.", name) from None
        if day <= self.visit.times.today:
            raise bad_input("Choose a day after today.", name)
        return datetime.combine(day, time(), self.visit.times.zone)


class BudgetAction(Action):
    """An action on the budget at the address's `path`."""

    def __init__(self, visit: Visit) -> None:
        super().__init__(visit)
        self.budget = visit.read.snapshot(visit.required("path"))
        self.subject, self.back = self.budget.path, visit.url("budget", path=self.budget.path)

    def handle(self, store: BudgetStore) -> Budget:
        return store.budget(self.visit.stored_path(self.budget.path))
