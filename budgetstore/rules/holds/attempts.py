"""Retries of one request id. Each attempt has its own hold, and at most one is charged."""

from budgetstore.rules.core.state import Hold
from budgetstore.rules.holds import transitions
from budgetstore.rules.ledger.facts import Question
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.values import ids
from budgetstore.vocabulary import EventKind


class LiveRetries(Question[list[str]], frozen=True):
    """The ids of a request's later attempts that have not been given back."""

    account: str
    first_id: str
    version: int  # of the first attempt's hold, which changes whenever this list could grow


def live_attempt(ledger: Ledger, first: Hold) -> Hold | None:
    """The request's attempt that is not given back, if any. A late commit can revive any one."""
    if not first.given_back:
        return first
    if first.attempts == 1:
        return None
    ledger.require_fresh()
    stored = ledger.seen_holds.get(first.hold_id)
    known = ledger.ask(LiveRetries(first.account, first.hold_id, stored.version)) if stored else []
    unwritten = [each for each in ledger.holds if each.startswith(f"{first.hold_id}#")]
    retries = [ledger.hold(hold_id, first.account) for hold_id in (*known, *unwritten)]
    return next((hold for hold in retries if not hold.given_back), None)


def may_revive(ledger: Ledger, hold: Hold) -> bool:
    """Whether a late commit may charge an attempt that a reaper had given back.

    It may not if another attempt was dispatched. An undispatched attempt is given back instead.
    """
    _, _, first_id = ids.parse_hold(hold.hold_id) or ("", "", hold.hold_id)
    first = ledger.hold(first_id, hold.account)
    rival = live_attempt(ledger, first)
    ledger.put_hold(first)  # its new version makes a concurrent retry's write fail
    if rival is None:
        return True
    if rival.captured:
        return False
    rival = ledger.locked_hold(rival.hold_id, rival.account)
    transitions.reap_unspent(ledger, rival, EventKind.REVERSE, "superseded")
    return True
