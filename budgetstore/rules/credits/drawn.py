"""What a budget's calls have drawn since an instant, for an allowance whose period has moved."""

from collections.abc import Mapping
from typing import NamedTuple

from budgetstore.rules.core.facts import Question
from budgetstore.values.paths import Place


class Drawings(NamedTuple):
    """Each figure is net of refunds, and leaves out what became debt."""

    by_allowance: Mapping[str, int]  # by the allowance's name
    total: int  # from every lot, credits included
    reserved: int  # by those of the holds that are still open
    complete: bool  # false if an earlier release pruned some of the holds, and kept no figures


class Drawn(Question[Drawings], frozen=True):
    """What one balance has paid for the stored holds that were admitted at `since` or later."""

    place: Place
    resource: str
    since: int
