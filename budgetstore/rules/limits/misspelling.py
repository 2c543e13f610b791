"""A resource that nothing limits is unlimited, so a slip in a name would pass every cap."""

from collections.abc import Collection, Container, Sequence

from budgetstore.errors import InvalidInputError
from budgetstore.rules.core.state import Node
from budgetstore.values.limits import NO_LIMITS, Limit
from budgetstore.values.text.spelling import near_misses


def reject_misspelling(
    argument: str, lineage: Sequence[Node], asked: Collection[str], named: Container[str] = ()
) -> None:
    """Refuse an unlimited name that resembles a limited one, unless that one is `named` too."""
    limited: dict[str, object] = {}
    for node in lineage:
        limited |= node.limits
    if not limited or limited.keys() >= set(asked):
        return
    for name, meant in near_misses(tuple(asked), tuple(limited)):
        for node in () if meant in named else lineage:
            limits = node.limits.get(meant, NO_LIMITS).values()
            if any(not isinstance(each, Limit) or each.enforce for each in limits):  # not a trial
                raise InvalidInputError(
                    argument,
                    f"names {name!r}, which nothing limits, but {node.place.path!r} limits "
                    f"{meant!r}; spell it that way, or if it is another resource, give it a "
                    "limit of its own (a trial is enough)",
                )
