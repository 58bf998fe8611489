"""One DuckDB database that joins attempts, draws, episodes and frames."""

from dr_audit.audit.catalog.catalog import Catalog, open_catalog
from dr_audit.audit.catalog.database import QueryError, Row, identifier, literal
from dr_audit.audit.catalog.names import AmbiguousNameError
from dr_audit.audit.catalog.parameters import DrawnParameter

__all__ = [
    "AmbiguousNameError",
    "Catalog",
    "DrawnParameter",
    "QueryError",
    "Row",
    "identifier",
    "literal",
    "open_catalog",
]
