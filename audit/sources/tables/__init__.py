"""Tables with a row for each attempt, as programs write them and as spreadsheets save them.

Whatever is wrong with one raises `UnreadableError`, whose message leaves the file's name to the caller.
"""

from dr_audit.audit.sources.tables.files import TABLE_SUFFIXES, from_arrow, from_objects, read_table
from dr_audit.audit.sources.tables.roles import USUAL_NAMES, find_roles, table_records
from dr_audit.audit.sources.tables.table import Table

__all__ = [
    "TABLE_SUFFIXES",
    "USUAL_NAMES",
    "Table",
    "find_roles",
    "from_arrow",
    "from_objects",
    "read_table",
    "table_records",
]
