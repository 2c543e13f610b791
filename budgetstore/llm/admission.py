"""Getting a model call its hold: choosing an output cap that fits, and waiting for room.

A request with no output cap goes as it came if there is ample room for the most that its model can
write. Otherwise it is sent with the cap that was held, which is a share of the free room.
"""

from bisect import bisect_right
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from time import monotonic
from typing import NamedTuple

from budgetstore import BudgetExceededError, Denial
from budgetstore.api.waiting import pauses_until
from budgetstore.llm.holding import Figure, Holding, excess
from budgetstore.llm.payers import Payer
from budgetstore.llm.pricing.quotes import Quote
from budgetstore.llm.sender import Sender


class Share(NamedTuple):
    """How much of the free room an uncapped call takes, so that other calls can run beside it."""

    one_in: int
    at_least: int  # output tokens, if that many are free


FIRST_SHARE = Share(2, 32_768)
SHARE_AFTER_WAITING = Share(8, 16_384)  # a call that had to wait knows that others want room too
WHOLE_ROOM = Share(1, 0)  # under `shrink`, the request's own cap is lowered no more than it must be
WORTH_WAITING_FOR = 16_384  # output tokens; with fewer free, a call waits for what others hold
SHORTEST_ANSWER = 256  # output tokens; a call with less room is refused, unless it has `shrink`
WORTH_COUNTING = 1_000  # input tokens held; asking the provider to count fewer would free little
MOST_RACES = 8  # times to choose a lower cap at once, since others may take the room meanwhile


class Caps(NamedTuple):
    """The output caps that a request could be held for."""

    whole: int  # its own cap, or else the most that the model can write
    least: int  # equal to `whole` if the request may not be changed
    highest_sent: int  # the server rejects a cap above this
    share: Share


def _free(blocker: Denial) -> int:
    return blocker.remaining


def _unspent(blocker: Denial) -> int:
    """The room that a limit would have if its open holds were all released."""
    return blocker.limit - blocker.consumed - blocker.owed


@dataclass
class Admission:
    payer: Payer
    sender: Sender
    quote: Quote
    holding: Holding
    caps: Caps
    count_prompt: Callable[[], Awaitable[bool]] | None  # asks the provider; true if it answered

    async def admit(self) -> int:
        """Hold the worst case, and return the cap that it is for. Raises what `spend` does."""
        caps, share = self.caps, self.caps.share
        deadline = monotonic() + self.payer.options.wait
        pauses = pauses_until(deadline)
        cap, lowerings = caps.whole, 0
        while refusal := await self._try(cap, 1 if lowerings else share.one_in):
            free = self._highest_cap(refusal, _free, caps.whole * share.one_in)
            is_tight = free < max(caps.least, min(caps.whole, FIRST_SHARE.at_least))
            if is_tight and await self._count(refusal):
                cap, lowerings = caps.whole, 0
                continue
            enough = max(caps.least, min(caps.whole, WORTH_WAITING_FOR))
            after_waiting = self._highest_cap(refusal, _unspent, enough) if is_tight else enough
            wanted = max(caps.least, after_waiting if monotonic() < deadline else 0)
            if free >= wanted and lowerings < MOST_RACES:
                cap, lowerings = self._cap_from(free, share), lowerings + 1
            elif after_waiting >= caps.least and (pause := next(pauses, None)) is not None:
                await self.sender.sleep(pause)
                cap, lowerings = caps.whole, 0
                share = SHARE_AFTER_WAITING if share is FIRST_SHARE else share
            else:  # this last try is the one whose refusal is journaled
                await self.sender.shielded(self.payer, self.holding.hold(self._worst(caps.least)))
                return caps.least
        return cap

    def _worst(self, cap: int) -> Figure:
        return self.holding.figure(self.quote.worst(cap))

    async def _try(self, cap: int, one_in: int) -> BudgetExceededError | None:
        """Hold for `cap`, if its output would take at most one in `one_in` of the free room."""
        worst = self._worst(cap)
        spare = excess(self._worst(cap * one_in), worst) if one_in > 1 else {}
        return await self.sender.shielded(self.payer, self.holding.try_to_hold(worst, spare))

    def _highest_cap(
        self, refusal: BudgetExceededError, room: Callable[[Denial], int], up_to: int
    ) -> int:
        """The highest cap for which each limit that refused has `room`, or one below the least."""

        def is_too_high(cap: int) -> bool:
            worst = self._worst(cap)
            return any(worst.get(each.resource, 0) > room(each) for each in refusal.blockers)

        return bisect_right(range(up_to + 1), False, self.caps.least, key=is_too_high) - 1

    def _cap_from(self, free: int, share: Share) -> int:
        caps = self.caps
        cap = min(free, max(free // share.one_in, share.at_least, caps.least))
        return caps.whole if cap >= caps.whole else min(cap, caps.highest_sent)

    async def _count(self, refusal: BudgetExceededError) -> bool:
        """Ask the provider once for the prompt's size, if a smaller prompt could fit."""
        prompt, least = self.quote.worst(0), self.quote.worst(self.caps.least)
        if self.count_prompt is None or prompt.input_tokens < WORTH_COUNTING:
            return False
        output_cost = least.cost - prompt.cost
        with_prompt = self.holding.figure(least)
        without = self.holding.figure(
            replace(least, cost=output_cost, input_tokens=0, cached_tokens=0)
        )
        for blocker in refusal.blockers:
            needed = without.get(blocker.resource, 0)
            if not needed < min(with_prompt.get(blocker.resource, 0), _unspent(blocker)):
                return False
        count_prompt, self.count_prompt = self.count_prompt, None
        return await count_prompt()
