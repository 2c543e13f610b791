"""Compact JSON text, as stored in columns, sent to PostgreSQL and written to exports."""

from msgspec import json

_encode = json.Encoder().encode
from_json = json.Decoder().decode


def to_json(value: object) -> str:
    return _encode(value).decode()
