"""Model calls by a bare client, for tests of what surrounds a call, where no SDK matters."""

from tests.llm.rig import INPUT, OUTPUT
from tests.llm.sdks import MODEL

PATH = "/v1/chat/completions"
COST = 30 * INPUT + 20 * OUTPUT  # of the reply that the `ask` fixture's provider gives by default


def chat(text="hi", **fields):
    return {"model": MODEL, "messages": [{"role": "user", "content": text}], **fields}


def consumed(budget, resource="cost"):
    found = budget.snapshot().resources.get(resource)
    return found.consumed if found else 0


def refusals(store):
    return [event.denial for event in store.events(limit=1_000) if not event.allowed]
