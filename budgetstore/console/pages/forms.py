"""The page of an action: its form, and what happens when the form is sent."""

import re
import secrets
from collections.abc import Callable

from werkzeug import Response
from werkzeug.utils import redirect

from budgetstore import BudgetStoreError
from budgetstore.console import rendering
from budgetstore.console.actions import ACTIONS
from budgetstore.console.actions.action import Action
from budgetstore.console.problems import Problem, bad_input, explain
from budgetstore.console.visit import Visit


def show(visit: Visit) -> Response:
    return _form(visit, ACTIONS[_name(visit)](visit), secrets.token_hex(12))(None)


def submit(visit: Visit) -> Response:
    """The form's token becomes the change's id, so the database turns a repeat into a replay."""
    action, form = ACTIONS[_name(visit)](visit), visit.request.form
    if not re.fullmatch("[0-9a-f]{24}", token := form.get("token", "")):
        raise bad_input("The form is incomplete. Open it again.")
    # Prepared first: if the database goes away during the change, the form must still come back.
    show_again = _form(visit, action, token)
    try:
        if not (reason := form.get("reason", "").strip()):
            raise bad_input("Say why, for whoever looks at this later.", "reason")
        decision = action.run(visit.acting(reason), f"console-{token}")
    except Problem as problem:
        return show_again(problem)
    except BudgetStoreError as error:
        return show_again(explain(error, in_full=visit.access.sees_everything))
    return redirect(f"{action.back}&done={_name(visit)}{'&again=1' * decision.replayed}", 303)


def _name(visit: Visit) -> str:
    return visit.request.path.lstrip("/")


def _form(visit: Visit, action: Action, token: str) -> Callable[[Problem | None], Response]:
    values = {"action": action, "fields": action.fields(), "units": visit.units, "token": token}
    return lambda problem: rendering.page(
        visit, "form", problem.status if problem else 200, problem=problem, **values
    )
