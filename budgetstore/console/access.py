"""What an application lets one viewer see and do."""

from collections.abc import Collection
from dataclasses import dataclass

from budgetstore import InvalidInputError


@dataclass(frozen=True, kw_only=True)
class Access:
    """What `authorize` returns to let a request in. By default: see everything, change nothing.

    `write` allows changes, which are recorded under `actor`. `budget` makes this a customer's view,
    of that path and what is below it. `resources` and `tags` name the only resources and tag keys
    to show. A customer's view shows no tags unless they are named.
    """

    actor: str | None = None
    write: bool = False
    # Not None by default, so that a failed lookup of someone's budget cannot show every budget.
    budget: str = ...  # type: ignore[assignment]
    resources: Collection[str] | None = None
    tags: Collection[str] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.write, bool):
            raise InvalidInputError("write", "must be True or False")
        if self.write and not (isinstance(self.actor, str) and self.actor):
            raise InvalidInputError("actor", "is required with write=True, to record who did what")
        if self.is_customer and not (isinstance(self.budget, str) and self.budget):
            raise InvalidInputError("budget", "must be a path; leave it out to show every budget")
        for name in ("resources", "tags"):
            if isinstance(getattr(self, name), str):
                raise InvalidInputError(name, "must be a list of names, not one string")

    @property
    def is_customer(self) -> bool:
        return self.budget is not ...  # type: ignore[comparison-overlap]

    @property
    def sees_everything(self) -> bool:
        return not self.is_customer and self.resources is None

    def shows_resource(self, name: str) -> bool:
        return self.resources is None or name in self.resources

    def shows_tag(self, key: str) -> bool:
        return not self.is_customer if self.tags is None else key in self.tags
