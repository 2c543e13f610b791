"""Reading the multipart forms in which images and audio are uploaded."""

import json
import re

from budgetstore.llm.wires.wire import Json, Request

BOUNDARY = re.compile(r'multipart/form-data;.*?boundary="?([^";\s]+)')
NAME = re.compile(rb'\bname="([^"\[]*)')


def parse(request: Request) -> Json:
    """A form's fields as text and its files as lists of bytes, or else a JSON body."""
    found = BOUNDARY.match(request.headers.get("content-type", ""))
    if not found:
        body: Json = json.loads(request.content)
        return body
    fields: Json = {}
    for part in (b"\r\n" + request.content).split(b"\r\n--" + found[1].encode())[1:-1]:
        headers, _, content = part.partition(b"\r\n\r\n")
        name = NAME.findall(headers)[0].decode()
        if b"filename=" in headers:
            fields.setdefault(name, []).append(content)
        else:
            fields[name] = content.decode()
    if "stream" in fields:
        fields["stream"] = fields["stream"] == "true"
    return fields
