"""An in-memory DuckDB that can reach neither files nor the network. All data comes in through Arrow."""

import copy
import os
import re
import secrets
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock, current_thread, get_ident, main_thread
from typing import Any, Literal, Self, TypeVar

import duckdb
import pyarrow as pa

from dr_audit.audit.foundation.errors import AuditError

Row = dict[str, Any]
T = TypeVar("T")

_INTERRUPT_AGAIN_SECONDS = 0.05
# An error of ours in reading a table comes back inside Arrow's and DuckDB's, with its traceback.
_PASSED_ON = re.compile(r"Unknown error: (.*?)\. Detail: Python exception", re.DOTALL)


class QueryError(AuditError):
    """SQL that does not parse, names something unknown, or fails on the data."""


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""').replace("\0", "") + '"'


def literal(value: str | float) -> str:
    """For SQL that people see and edit, such as a filter. Our own queries take `$name` arguments."""
    return "'" + value.replace("'", "''").replace("\0", "") + "'" if isinstance(value, str) else repr(value)


class Database:
    """Safe to query from several threads. `$name` in a query stands for the keyword argument `name`."""

    def __init__(self) -> None:
        # DuckDB makes this folder only if it spills, and removes it again. Its default is the working folder.
        spill = Path(tempfile.gettempdir()) / f"dr-audit-{secrets.token_hex(8)}"
        config: dict[str, Any] = {"temp_directory": str(spill), "python_enable_replacements": False}
        # Left alone, it keeps the memory of past queries.
        config |= {f"allocator_{name}_threshold": "4MB" for name in ("flush", "bulk_deallocation_flush")}
        self._connection = duckdb.connect(config=config)
        self._attaching = Lock()
        self._stand_in, self._process = ThreadPoolExecutor(1, thread_name_prefix="query"), os.getpid()
        self._schema: str | None = None
        self._running: dict[duckdb.DuckDBPyConnection, int] = {}
        self._connection.execute(
            "SET autoinstall_known_extensions = false; SET autoload_known_extensions = false; "
            "SET enable_external_access = false; SET lock_configuration = true"
        )

    def attach(self, name: str, arrow: Any) -> None:
        """Make an Arrow table or dataset a view."""
        with self._attaching:
            self._connection.from_arrow(arrow).create_view(name, replace=True)

    def shadowed(self, kind: Literal["TABLE", "VIEW"] = "TABLE", /, **queries: str) -> Self:
        """The same database, except that these names stand for the results of these queries."""
        other = copy.copy(self)
        other._schema = f"shadows_{secrets.token_hex(8)}"
        self.execute(f"CREATE SCHEMA {other._schema}")
        for name, query in queries.items():
            self.execute(f"CREATE {kind} {other._schema}.{name} AS {query}")
        return other

    def interrupt(self, thread: int | None = None) -> None:
        """Make the queries now running in that thread, or in any, raise QueryError."""
        for cursor, owner in list(self._running.items()):
            if thread in (None, owner):
                with suppress(duckdb.ConnectionException):  # it has just finished
                    cursor.interrupt()

    def execute(self, sql: str, /, **parameters: Any) -> None:
        """Run statements of our own. Anything that a user typed goes through `require_select` first."""
        self._run(lambda cursor: cursor.execute(sql, parameters or None))

    def table(self, sql: str, /, **parameters: Any) -> pa.Table:
        return self._run(lambda cursor: cursor.sql(sql, params=parameters or None).to_arrow_table())

    def rows(self, sql: str, /, **parameters: Any) -> list[Row]:
        def fetch(cursor: duckdb.DuckDBPyConnection) -> list[Row]:
            result = cursor.execute(sql, parameters or None)
            names = [column[0] for column in result.description]
            return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

        return self._run(fetch)

    def column(self, sql: str, /, **parameters: Any) -> list[Any]:
        return [
            row[0] for row in self._run(lambda cursor: cursor.execute(sql, parameters or None).fetchall())
        ]

    def value(self, sql: str, /, **parameters: Any) -> Any:
        return next(iter(self.column(sql, **parameters)), None)

    def stream(self, sql: str) -> Iterator[pa.RecordBatch]:
        """A result of any size, piece by piece. Even an empty one has a piece, for its columns."""
        with self._cursor() as cursor:
            reader = self._interruptibly(lambda: pa.RecordBatchReader.from_stream(cursor.sql(sql)), cursor)
            yield pa.RecordBatch.from_pylist([], schema=reader.schema)
            while (batch := self._interruptibly(lambda: next(reader, None), cursor)) is not None:
                yield batch

    def require_select(self, sql: str) -> str:
        """`sql`, if it is one statement that only reads."""
        with self._cursor() as cursor:
            kinds = [statement.type for statement in cursor.extract_statements(sql)]
        if kinds != [duckdb.StatementType.SELECT]:
            hint = "; PIVOT needs its values listed, with IN" * bool(
                re.search(r"\bpivot\b", sql, re.IGNORECASE)
            )
            raise QueryError(
                f"only a single read-only query is allowed (SELECT, DESCRIBE, SUMMARIZE or SHOW){hint}"
            )
        return sql

    def _run(self, query: Callable[[duckdb.DuckDBPyConnection], T]) -> T:
        with self._cursor() as cursor:
            return self._interruptibly(lambda: query(cursor), cursor)

    def _interruptibly(self, work: Callable[[], T], cursor: duckdb.DuckDBPyConnection) -> T:
        """In the main thread, DuckDB would miss Ctrl-C, or raise an error of its own for it."""
        if current_thread() is not main_thread() or os.getpid() != self._process:  # a fork has no threads
            return work()
        started = self._stand_in.submit(work)
        try:
            return started.result()
        finally:
            while not started.done():  # it may not have begun
                cursor.interrupt()
                wait([started], _INTERRUPT_AGAIN_SECONDS)

    @contextmanager
    def _cursor(self) -> Iterator[duckdb.DuckDBPyConnection]:
        try:
            with self._connection.cursor() as cursor:
                self._running[cursor] = get_ident()
                try:
                    if self._schema:
                        cursor.execute(f"SET search_path = '{self._schema},main'")
                    yield cursor
                finally:
                    del self._running[cursor]
        except (duckdb.Error, pa.ArrowException, OSError, UnicodeError) as error:
            if ours := _PASSED_ON.search(str(error)):
                raise QueryError(ours[1]) from error
            # The rest of DuckDB's message quotes the whole query, most of which the user did not write.
            raise QueryError(" ".join(str(error).split("\n\nLINE ")[0].split())) from error
