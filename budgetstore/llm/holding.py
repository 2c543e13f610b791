"""The hold of one model call: taking it, and settling it to what the call cost."""

import logging
import threading
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace

from budgetstore import (
    AsyncHold,
    BudgetExceededError,
    BudgetStoreError,
    Hold,
    InvalidInputError,
)
from budgetstore.llm import dollars
from budgetstore.llm.bills import Call
from budgetstore.llm.payers import Payer
from budgetstore.llm.refusals import UnmeteredError
from budgetstore.llm.running import answer
from budgetstore.rules.holds.fitting import CostUnitError, TrySpend, UncappedError
from budgetstore.values import checks
from budgetstore.values.text.spelling import ExactNames

logger = logging.getLogger("budgetstore")
Figure = dict[str, int]  # amounts by resource
ESTIMATED = {"estimated": "true"}


def _measured(call: Call) -> Figure:
    return {
        "cost": call.cost,
        "input_tokens": call.input_tokens,
        "output_tokens": call.output_tokens,
        "cached_tokens": call.cached_tokens,
        "reasoning_tokens": call.reasoning_tokens,
        "tokens": call.input_tokens + call.output_tokens,
        "requests": 1,
    }


def excess(figure: Mapping[str, int], over: Mapping[str, int]) -> ExactNames:
    """What `figure` has beyond `over`. Zeros are left out, so a free model needs no money."""
    return ExactNames(
        {name: more for name, n in figure.items() if (more := n - over.get(name, 0)) > 0}
    )


class Holding:
    """A call's open hold, and what it has been charged. A stream may take several in turn."""

    def __init__(self, payer: Payer, model: str, provider: str) -> None:
        self._payer, self._options = payer, payer.options
        self._tags = {**payer.options.tags, "model": model[:255], "provider": provider}
        self._open: Hold | AsyncHold | None = None
        self._held: Figure = {}
        self._charged: Figure = {}
        self._billed: Call | None = None
        self._typed: set[str] = set()  # the resources that the user's `amounts` have named
        self._taking = threading.Lock()  # a stream's reader and the end of its block may race

    @property
    def is_open(self) -> bool:
        return self._open is not None

    def figure(self, call: Call) -> Figure:
        """All that a call draws. Raises InvalidInputError if the user's `amounts` fails."""
        figure = _measured(call)
        further: Figure = {}
        for amounts in self._options.amounts:
            try:
                returned = amounts(call)
            except Exception as error:
                raise InvalidInputError("amounts", f"raised {error!r:.200}") from error
            further |= checks.counts("amounts", returned)
        if taken := further.keys() & figure.keys():
            problem = f"returned {min(taken)!r}, which metering charges itself; use another name"
            raise InvalidInputError("amounts", problem)
        self._typed.update(further)
        return figure | further

    async def try_to_hold(
        self, worst: Figure, spare: Mapping[str, int]
    ) -> BudgetExceededError | None:
        """Hold `worst` if `spare` would be left, or return a refusal that was not journaled."""
        budget, options, amounts = self._payer.budget, self._options, excess(worst, {})
        drawn = () if options.track_only else worst.keys()
        request = TrySpend(
            budget,
            amounts,
            also=options.also,
            tags=self._tags,
            spare=spare,
            typed=self._typed,
            drawn=drawn,
            needs_unit=dollars.may_define(budget),
        )
        try:
            result = await answer(budget._try_spend(request))
        except CostUnitError as error:
            if error.unit is None:
                await dollars.define(budget)
                return await self.try_to_hold(worst, spare)
            raise UnmeteredError(
                f"model calls are charged in nano-dollars of 'cost', but this database defines it "
                f"as {error.unit}; give your own amounts another name"
            ) from None
        except UncappedError as error:
            raise UnmeteredError(
                f"nothing would cap it, as {budget.path!r} is limited only in "
                f"{error.limited!r:.200}. Limit 'cost', in nano-dollars; or charge those "
                "resources with charging(amounts=...); or pass track_only=True"
            ) from None
        if isinstance(result, BudgetExceededError):
            return result
        self._open, self._held = result, amounts
        return None

    async def hold(self, worst: Figure) -> None:
        """Hold what `worst` has beyond what was charged. Raises what `Budget.spend` does."""
        amounts, spend = excess(worst, self._charged), self._payer.budget.spend
        self._open = await answer(spend(amounts, also=self._options.also, tags=self._tags))
        self._held = amounts

    async def release(self) -> None:
        with self._taking:
            hold, self._open = self._open, None
        if hold is not None:
            async with _settling(hold):
                await answer(hold.release())

    async def charge(self, call: Call) -> None:
        """Charge the call, less what it was charged before, and put it on the bills."""
        try:
            figure = self.figure(call)
        except InvalidInputError as error:
            logger.error("charging the further amounts that were held, as %s", error)
            figure = self._held | _measured(call)
        with self._taking:
            hold, self._open = self._open, None
            due = excess(figure, self._charged)
            self._charged |= {name: figure[name] for name in due}
            self._put_on_bills(call, hold)
        tags = ESTIMATED if call.estimated else {}
        if hold is not None:
            held = {name: due.pop(name) for name in self._held if name in due}
            await _commit(hold, held, tags)
        if due:
            await self._charge_unheld(due, tags)

    def _put_on_bills(self, call: Call, hold: Hold | AsyncHold | None) -> None:
        earlier = self._billed
        hold_id = earlier.hold_id if earlier else hold.id if hold else None
        self._billed = replace(call, cost=self._charged.get("cost", 0), hold_id=hold_id)
        for bill in self._payer.bills:
            bill.add(self._billed, earlier)

    async def _charge_unheld(self, due: Figure, tags: dict[str, str]) -> None:
        """Charge what no hold covers: the rest of a settled stream, or a cost expected to be 0.

        The money is already spent, so it is committed on a `reserve` of 0, which always fits.
        """
        reserve, nothing = self._payer.budget.reserve, dict.fromkeys(due, 0)
        try:
            hold = await answer(reserve(nothing, also=self._options.also, tags=self._tags))
        except BudgetStoreError as error:
            logger.error("could not charge %r, which was not held: %s", due, error)
        else:
            await _commit(hold, due, tags)


@asynccontextmanager
async def _settling(hold: Hold | AsyncHold) -> AsyncIterator[None]:
    """Settle a hold through its `with`, so that the store retries a failed write by itself.

    A failure is only logged. Raising would lose a paid reply, and some SDKs would then buy another.
    """
    try:
        if isinstance(hold, AsyncHold):
            async with hold:
                yield
        else:
            with hold:
                yield
    except BudgetStoreError as error:
        logger.error("could not settle hold %r: %s", hold.id, error)


async def _commit(hold: Hold | AsyncHold, actual: Figure, tags: dict[str, str]) -> None:
    async with _settling(hold):
        hold.report(actual, overage="charge", tags=tags)
