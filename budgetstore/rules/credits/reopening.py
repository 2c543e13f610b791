"""Bringing lots that have ended back into a wallet, for a charge or a refund that is dated then.

The lots come from the journal. The wallet keeps them until its next reset, so a batch of late
records reads the journal only once.
"""

from collections.abc import Iterable

from msgspec import convert
from msgspec.structs import replace

from budgetstore.rules.core.nodes import creation_id
from budgetstore.rules.core.wallets import EMPTY, Lot, PastTerms, Wallet
from budgetstore.rules.credits import journal
from budgetstore.rules.credits.wallet import allowances, lots
from budgetstore.rules.credits.wallet.editor import WalletEditor
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.ledger.meters import Meter
from budgetstore.values.credits import Allowance
from budgetstore.values.instants import BEGINNING, FOREVER


def reopen(ledger: Ledger, meter: Meter, editor: WalletEditor, at: int) -> PastTerms:
    """Say what applied at `at`, and make sure that the wallet has the lots of that time."""
    if at >= editor.as_of:
        return _past_of(editor.wallet, FOREVER)
    for past in editor.reopened:
        if past.starts_at <= at < past.ends_at:
            return past
    then, ends_at, known = _read_back_to(ledger, meter, editor, at)
    past = _past_of(then, ends_at)
    if not then.serial:
        past = _before_the_wallet(ledger, meter, past, at)
    for lot in periods_at(known, past, at):
        if lot.count > 1 and (terms := then.terms.get(lot.allowance or "")):
            lot = _one_period(lot, terms, at)
        starts_at, ends_at = max(past.starts_at, lot.starts_at), min(past.ends_at, lot.expires_at)
        past = replace(past, starts_at=starts_at, ends_at=ends_at)
        editor.put(lot)
    for lot in known:
        is_earlier_credit = not lot.allowance and lot.starts_at < past.ends_at
        was_live = is_earlier_credit or lots.is_lapsed_rollover(lot.id)
        if was_live and lot.lapsed and past.starts_at < lot.expires_at <= editor.as_of:
            editor.put(lot)
    editor.reopened += (past,)
    return past


def last_known(ledger: Ledger, meter: Meter, editor: WalletEditor, lot_id: str) -> Lot:
    """A lot as the wallet has it, or else with its figures from when the wallet dropped it."""
    if lot_id in editor.lots:
        return editor.lots[lot_id]
    events = journal.newest_first(ledger, meter.place, meter.resource, with_undone=True)
    found = next(lot for each in events for lot in each["closed"] if lot["id"] == lot_id)
    lot = convert(found, Lot)
    return replace(lot, expires_at=min(lot.expires_at, editor.as_of))  # so it is never live again


def periods_at(known: Iterable[Lot], past: PastTerms, at: int) -> list[Lot]:
    """Each allowance's lot for the period that contains `at`, unless it had been removed by then.

    If a new calendar has left two such lots, the newer counts what both have paid.
    """
    covering = (lot for lot in known if lot.allowance and lot.starts_at <= at < lot.expires_at)
    newest = {lot.allowance: lot for lot in sorted(covering, key=lambda lot: (lot.age, -lot.count))}
    return [lot for name, lot in newest.items() if name in past.amounts or lot.age >= past.serial]


def _past_of(wallet: Wallet, ends_at: int) -> PastTerms:
    amounts = {name: terms.amount or 0 for name, terms in wallet.terms.items()}
    return PastTerms(wallet.as_of, ends_at, wallet.serial, amounts, is_unlimited=not amounts)


def _read_back_to(
    ledger: Ledger, meter: Meter, editor: WalletEditor, at: int
) -> tuple[Wallet, int, list[Lot]]:
    """The wallet as it was at `at`, until when it stayed so, and each lot since as it now is."""
    known, ends_at = dict(editor.lots), editor.as_of
    standing = editor.wallet.last_to_drop_lots  # skips the events of a long batch of late records
    place, resource = meter.place, meter.resource
    for details in journal.newest_first(ledger, place, resource, with_undone=True, start=standing):
        closed = convert(details["closed"], list[Lot])
        if details["wallet"]["serial"] > standing:
            # A rewind undid this event, but not its closing of lots that had already ended.
            closed = [lot for lot in closed if lot.age < standing or not lot.allowance]
        elif (as_of := details["wallet"].get("as_of", BEGINNING)) <= at:
            return convert(details["wallet"], Wallet), ends_at, [*known.values()]
        else:
            ends_at, standing = min(ends_at, as_of), details.get("rewound_to", standing - 1)
        for lot in closed:
            known.setdefault(lot.id, lot)
    return EMPTY, ends_at, [*known.values()]


def _before_the_wallet(ledger: Ledger, meter: Meter, past: PastTerms, at: int) -> PastTerms:
    """Tell a time when the budget had no allowance from a time before there was a budget."""
    [created] = ledger.load_events(meter.place.account, creation_id(meter.place))
    created_at = min(created.recorded_at, past.ends_at) if created else past.ends_at
    if at < created_at:
        return replace(past, ends_at=created_at, is_unlimited=False)
    return replace(past, starts_at=created_at)


def _one_period(run: Lot, terms: Allowance, at: int) -> Lot:
    """The period that contains `at`, out of a lot that stands for many idle periods."""
    starts_at, ends_at = allowances.period(terms, at, run.expires_at)
    later, each = allowances.periods_between(terms, ends_at, run.expires_at), terms.amount or 0
    # Not the run's own `lapsed`, which is cut to 64 bits.
    lapsed_in_all = run.carried + run.count * each - run.used - run.passed_on
    # Rollover fills up first, so it is the last periods whose amounts lapsed.
    rolled_over_later = max(0, later * each - lapsed_in_all)
    lapsed = max(0, min(each, lapsed_in_all - later * each))
    passed_on = max(run.carried, run.passed_on - rolled_over_later)
    return Lot(
        lots.period_id(run.allowance or "", starts_at, 0) + ".idle",
        priority=run.priority,
        starts_at=starts_at,
        amount=lapsed,
        remaining=0,
        expires_at=ends_at,
        age=run.age,
        lapsed=lapsed,
        allowance=run.allowance,
        carried=max(0, lapsed + passed_on - each),
        passed_on=passed_on,
        used_earlier=max(0, each - lapsed - passed_on),
    )
