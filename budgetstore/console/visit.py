"""One request from one viewer: its parameters, their preferences, and links for the reply."""

from collections.abc import Collection
from datetime import UTC, datetime
from functools import cache, cached_property
from urllib.parse import quote, urlencode
from zoneinfo import ZoneInfo, available_timezones

from werkzeug import Request

from budgetstore import BudgetStore
from budgetstore.console.access import Access
from budgetstore.console.display.amounts import Units
from budgetstore.console.display.events import Words
from budgetstore.console.display.times import Times
from budgetstore.console.privacy import Privacy
from budgetstore.console.problems import bad_input
from budgetstore.console.reader import Reader

ZONE_COOKIE, THEME_COOKIE = "budgetstore_zone", "budgetstore_theme"
THEMES = ("system", "light", "dark")
MOST_PAGES = 40

zones = cache(available_timezones)


class Visit:
    def __init__(
        self, request: Request, access: Access, store: BudgetStore, under: str | None
    ) -> None:
        self.request, self.access, self._store = request, access, store
        self.read = Reader(store, access, under)
        zone, theme = request.cookies.get(ZONE_COOKIE), request.cookies.get(THEME_COOKIE)
        self.times = Times(ZoneInfo(zone if zone and zone in zones() else "UTC"), datetime.now(UTC))
        self.theme = theme if theme in THEMES else "system"

    @cached_property
    def units(self) -> Units:
        return Units(self.read.units)

    @cached_property
    def words(self) -> Words:
        return Words(self.units, self.times)

    def acting(self, reason: str) -> BudgetStore:
        """The store, for a change that is recorded under the viewer's name."""
        assert self.access.write and self.access.actor
        return self._store.acting(self.access.actor, reason)

    def stored_path(self, shown: str) -> str:
        return Privacy(self.access).stored_path(shown)

    def optional(self, name: str) -> str | None:
        return self.request.args.get(name) or None

    def required(self, name: str) -> str:
        if (value := self.optional(name)) is None:
            raise bad_input(f"The address needs a “{name}”.")
        return value

    def choice(self, name: str, choices: Collection[str], default: str) -> str:
        if (value := self.optional(name) or default) not in choices:
            raise bad_input(f"“{name}” must be one of: {', '.join(choices)}.")
        return value

    def page_number(self) -> int:
        text = self.optional("page") or "1"
        if text not in map(str, range(1, MOST_PAGES + 1)):
            raise bad_input(f"“page” must be a number from 1 to {MOST_PAGES}.")
        return int(text)

    def url(self, page: str, /, **parameters: object) -> str:
        """A link to a page. Names go in the query, where no proxy rewrites a "/" or a ".."."""
        query = urlencode({name: value for name, value in parameters.items() if value}, safe="/")
        return f"{quote(self.request.root_path)}/{page}{'?' if query else ''}{query}"

    def here(self, **changes: object) -> str:
        """A link to this page with some parameters changed. None removes one."""
        kept = {**self.request.args.to_dict(), "done": None, "again": None, "whole": None}
        return self.url(quote(self.request.path.lstrip("/")), **kept | changes)
