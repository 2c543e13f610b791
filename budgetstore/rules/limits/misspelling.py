"""Catching misspelt resource names, which would otherwise count as unlimited resources."""

from collections.abc import Collection, Container, Sequence

from budgetstore.errors import InvalidInputError
from budgetstore.rules.core.state import Node
from budgetstore.values.limits import NO_LIMITS, Limit
from budgetstore.values.text.spelling import near_misses


def reject_misspelling(
    argument: str, lineage: Sequence[Node], asked: Collection[str], named: Container[str] = ()
) -> None:
    """Raise for "token" if only "tokens" is limited, unless "tokens" is in `named` as well."""
    limited: dict[str, object] = {}
    for node in lineage:
        limited |= node.limits
    if not limited or limited.keys() >= set(asked):
        return
    for name, meant in near_misses(tuple(asked), tuple(limited)):
        for node in () if meant in named else lineage:
            limits = node.limits.get(meant, NO_LIMITS).values()
            # A trial limit refuses nothing, so a name that resembles its resource is harmless.
            if any(not isinstance(each, Limit) or each.enforce for each in limits):
                raise InvalidInputError(
                    argument,
                    f"names {name!r}, which nothing limits, but {node.place.path!r} limits "
                    f"{meant!r}; spell it that way, or if it is another resource, give it a "
                    "limit of its own (a trial is enough)",
                )
