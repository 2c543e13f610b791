"""Visiting the console without a browser."""

import re
from html import unescape
from html.parser import HTMLParser
from urllib.parse import parse_qsl, urlencode, urlsplit

from werkzeug.test import Client

from budgetstore.console import Access, wsgi_app

STAFF = Access(actor="ann", write=True)
NO_TELEMETRY = dict.fromkeys(["tracing", "metrics", "logs", "auto_configure"], False)
SAME_ORIGIN = {"Sec-Fetch-Site": "same-origin"}


class Page(HTMLParser):
    """A response's text as it reads, its tags, its links and the fields of its POST form."""

    def __init__(self, response):
        super().__init__()
        self.response, self.status, self.html = response, response.status_code, response.text
        self.tags, self.links, self.fields, self._texts = [], [], {}, []
        self.feed(self.html)
        self.text = " ".join("".join(self._texts).split())

    def handle_starttag(self, tag, attributes):
        named = dict(attributes)
        self.tags.append((tag, named))
        self._texts.append("" if tag in ("a", "span", "time", "q") else " ")
        if tag == "a" and named["href"].startswith("/"):
            self.links.append(named["href"])
        elif tag == "input" and named.get("type") not in ("checkbox", "search"):
            self.fields[named["name"]] = named.get("value", "")

    def handle_data(self, data):
        self._texts.append(data)

    def link(self, label):
        return unescape(re.search(rf'<a [^>]*href="([^"]*)"[^>]*>{label}<', self.html)[1])


class Viewer:
    def __init__(self, store, access=STAFF, **options):
        self.client = Client(wsgi_app(store, authorize=lambda _: access, **options))

    def get(self, address, /, **query):
        address += f"?{urlencode(query)}" if query else ""
        return Page(self.client.get(address, follow_redirects=True))

    def post(self, address, form, headers=SAME_ORIGIN):
        return Page(self.client.post(address, data=form, headers=headers, follow_redirects=True))

    def fill(self, address, **values):
        return self.get(address).fields | {"reason": "because"} | values

    def crawl(self):
        """Follow links from the front page, until each page has had each value of a parameter."""
        pages, seen, waiting = {}, set(), ["/"]
        while waiting:
            address = urlsplit(waiting.pop(0))
            query = sorted(each for each in parse_qsl(address.query) if each[0] != "days")
            if new := {(address.path, each) for each in query or [None]} - seen:
                seen |= new
                key = f"{address.path}?{urlencode(query)}"
                pages[key] = self.get(key)
                waiting += pages[key].links
        return pages
