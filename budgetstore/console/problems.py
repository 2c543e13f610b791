"""Why a request cannot be answered, in words for the person who made it."""

import logging
import re

from budgetstore import (
    BudgetCancelledError,
    BudgetOverflowError,
    BudgetStoreError,
    BusyError,
    ConflictError,
    HistoryPrunedError,
    InvalidInputError,
    InvariantError,
    NotFoundError,
    OutcomeUnknownError,
    SchemaError,
    StorageError,
)

log = logging.getLogger("budgetstore.console")


class Problem(Exception):
    """Ends a request with an error page, or with a message beside the form's `field`."""

    def __init__(self, status: int, title: str, advice: str, field: str | None = None) -> None:
        super().__init__(title)
        self.status, self.title, self.advice, self.field = status, title, advice, field


def bad_input(advice: str, field: str | None = None) -> Problem:
    return Problem(400, "That does not look right", advice, field)


def not_found(what: str) -> Problem:
    return Problem(404, f"There is no such {what}", "Check the address, or try the search box.")


def not_allowed(advice: str) -> Problem:
    return Problem(403, "You do not have access", advice)


def out_of_date(what: str) -> Problem:
    advice = "Nothing was changed. Open the form again to see today's figures."
    return Problem(409, f"{what} has changed since this form was opened", advice)


def explain(error: BudgetStoreError, *, in_full: bool) -> Problem:
    """Only `in_full` gives the library's own message, which can name any budget or resource."""

    def detail(otherwise: str) -> str:
        message = re.sub("^request_id ", "a request id ", str(error))
        return f"{message[:1].upper()}{message[1:]}." if in_full else otherwise

    match error:
        case NotFoundError():
            return not_found("call" if error.kind == "hold" else error.kind)
        case BudgetOverflowError():
            return bad_input("That amount is larger than can be stored.")
        case InvalidInputError():
            return bad_input(detail("Check what you entered, and try again."))
        case ConflictError() if error.event_id:
            advice = "It had other values then. Open the form again to make another change."
            return Problem(409, "This form was already sent", advice)
        case BudgetCancelledError() if error.erased:
            return Problem(410, "That customer was erased", "Only their figures remain, in totals.")
        case BudgetCancelledError():
            return Problem(409, "That budget was cancelled", "It can no longer be changed.")
        case InvariantError() if error.hold_id:
            advice = "The call has changed since this form was opened. Nothing more was changed."
            return Problem(409, "That is no longer possible", advice)
        case InvariantError():
            return Problem(409, "That is no longer possible", detail("Nothing was changed."))
        case HistoryPrunedError():
            return Problem(410, "That history has been removed", "Choose a later start.")
    # A database's message can name its host and user, so it goes to the log alone.
    log.warning("the console could not use the store: %s", error)
    match error:
        case OutcomeUnknownError():
            advice = "The change may have been made. Send this form again: it cannot happen twice."
            return Problem(503, "The database stopped answering", advice)
        case BusyError():
            return Problem(503, "The database is busy", "Nothing was changed. Try again shortly.")
        case StorageError():
            advice = "Nothing was changed. Try again shortly."
            return Problem(503, "The database is not answering", advice)
        case SchemaError():
            return Problem(503, "The database is not ready", detail("Try again later."))
    return Problem(409, "That could not be done", detail("Nothing was changed."))
