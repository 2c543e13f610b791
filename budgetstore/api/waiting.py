"""Waiting for room: asking again while only other calls' open holds are in the way."""

from collections.abc import Iterator
from random import Random
from time import monotonic

from budgetstore.api.hold import HoldCalls, admit_hold
from budgetstore.errors import BudgetExceededError
from budgetstore.rules.holds.request import Request
from budgetstore.values import checks
from budgetstore.values.checks import Duration
from budgetstore.values.instants import ONE_SECOND
from budgetstore.vocabulary import Reason
from budgetstore.work.executor import Executor

FIRST_PAUSE, LONGEST_PAUSE = 0.005, 0.5  # seconds
GROWTH = 1.2  # so a pause is about a fifth of the time waited, and a long queue asks less often


def checked_wait(wait: Duration) -> float:
    return checks.duration("wait", wait) / ONE_SECOND


def pauses_until(deadline: float) -> Iterator[float]:
    """The seconds to sleep before each new try. They are random, so that waiters spread out."""
    random, pause = Random(), FIRST_PAUSE
    while (left := deadline - monotonic()) > 0:
        yield min(random.uniform(pause / 2, pause), left)
        pause = min(GROWTH * pause, LONGEST_PAUSE)


def admit_when_room(executor: Executor, request: Request, wait: Duration) -> HoldCalls:
    """`admit_hold`, tried for up to `wait`. Only the last try can journal a refusal."""
    if wait != 0 and (seconds := checked_wait(wait)):
        executor.require_unjoined("a call with `wait`", "it would keep your locks while it waits")
        for pause in pauses_until(monotonic() + seconds):
            try:
                return admit_hold(executor, request.as_a_try())
            except BudgetExceededError as refusal:
                if refusal.reason is not Reason.IN_FLIGHT:
                    break
            executor.runtime.sleep(pause)
    return admit_hold(executor, request)
