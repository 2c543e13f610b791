"""Templates and assets. Every value that a template prints is escaped."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from werkzeug import Response

from budgetstore.console import actions, ranges
from budgetstore.console.display import events, limits, meters, times
from budgetstore.console.display.amounts import PRICE
from budgetstore.console.privacy import ELSEWHERE, is_erased, lineage
from budgetstore.console.problems import Problem
from budgetstore.console.visit import Visit

ASSETS = {"console.css": "text/css", "icon.svg": "image/svg+xml"}
_TEXTS = {
    name: (files("budgetstore.console") / "static" / name).read_text("utf-8") for name in ASSETS
}
_DIGEST = sha256(_TEXTS["console.css"].encode()).digest()
STYLE_HASH = f"sha256-{b64encode(_DIGEST).decode()}"

_templates = Environment(
    loader=PackageLoader("budgetstore.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters["sentence"] = lambda text: text[:1].upper() + text[1:]
_templates.filters["commas"] = "{:,}".format
_templates.filters["percent"] = "{:.2f}%".format
_templates.globals.update(
    ACTIONS=actions.ACTIONS,
    ELSEWHERE=ELSEWHERE,
    PRESETS=ranges.PRESETS,
    PRICE=PRICE,
    VERSION=_DIGEST.hex()[:12],
    Rule=limits.Rule,
    beyond_allowance=meters.beyond_allowance,
    call_state=events.call_state,
    charged=events.charged,
    counted=times.counted,
    granted=meters.granted,
    is_erased=is_erased,
    lineage=lineage,
    options=limits.options,
    short_id=events.short_id,
    state=meters.state,
    tightest=meters.tightest,
)


def page(visit: Visit, template: str, status: int = 200, **values: object) -> Response:
    def may(action: str, path: str | None = None) -> bool:
        return actions.ACTIONS[action].is_allowed(visit, path)

    html = _templates.get_template(f"{template}.html").render(
        visit=visit, url=visit.url, times=visit.times, may=may, **values
    )
    return Response(html, status, mimetype="text/html")


def closed_door(problem: Problem) -> Response:
    template = _templates.get_template("closed_door.html")
    html = template.render(problem=problem, stylesheet=_TEXTS["console.css"])
    return Response(html, problem.status, mimetype="text/html")


def asset(visit: Visit) -> Response:
    """An asset's address has the stylesheet's digest in it, so a browser can keep it."""
    name, kept = visit.request.path.lstrip("/"), {"Cache-Control": "private, max-age=86400"}
    return Response(_TEXTS[name], headers=kept, mimetype=ASSETS[name])
