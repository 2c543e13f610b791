"""The viewer's time zone and theme, which their browser keeps in cookies."""

from datetime import timedelta

from werkzeug import Response
from werkzeug.utils import redirect

from budgetstore.console import rendering
from budgetstore.console.problems import bad_input
from budgetstore.console.visit import THEME_COOKIE, THEMES, ZONE_COOKIE, Visit, zones


def show(visit: Visit) -> Response:
    places = sorted(zone for zone in zones() if "/" in zone and not zone.startswith("Etc/"))
    return rendering.page(visit, "preferences", zones=["UTC", *places], themes=THEMES)


def save(visit: Visit) -> Response:
    zone, theme = visit.request.form.get("zone", ""), visit.request.form.get("theme", "")
    if zone not in zones() or theme not in THEMES:
        raise bad_input("Choose a time zone and a theme from the lists.")
    response = redirect(visit.url(""), 303)
    for name, value in ((ZONE_COOKIE, zone), (THEME_COOKIE, theme)):
        response.set_cookie(name, value, timedelta(days=365), httponly=True, samesite="Lax")
    return response
