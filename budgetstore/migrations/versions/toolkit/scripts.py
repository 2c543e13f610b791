"""Reads the frozen scripts that create the PostgreSQL functions and their types.

`storage/postgres/functions/__init__.py` describes the form of a script.
"""

import re
from importlib.resources import files
from typing import NamedTuple

VERSIONS = files("budgetstore.migrations.versions")
_TYPE = re.compile(r"^CREATE TYPE @schema@\.(\w+)", re.M)
# Its groups are the function's name, its arguments and its body.
_FUNCTION = re.compile(
    r"^CREATE FUNCTION @schema@\.(\w+)(\(.*?\))\s+RETURNS\b.*?\$body\$(.*?)\$body\$", re.M | re.S
)
list_types, list_functions = _TYPE.findall, _FUNCTION.findall


class Scripts(NamedTuple):
    plain: str
    cluster: str


def read_scripts(revision: str) -> Scripts:
    """A revision has no separate file for Citus if its plain script also serves a cluster."""
    plain, cluster = (VERSIONS / f"r{revision}" / f"{n}functions.sql" for n in ("", "cluster_"))
    cluster = cluster if cluster.is_file() else plain
    return Scripts(plain.read_text("utf-8"), cluster.read_text("utf-8"))
