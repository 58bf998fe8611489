from itertools import chain, islice

import click

from dr_audit.audit.analyses.splits import SplitOptions
from dr_audit.audit.cli.options import dataset_argument, examples, format_option, opened, split_options
from dr_audit.audit.reports.console import console, finding_lines, reader_may_leave
from dr_audit.audit.reports.rows import write_rows


@click.command(
    "sql",
    epilog=examples(
        'sql datasets/demo "SELECT outcome, count(*), avg(friction_ratio) FROM attempts GROUP BY ALL"',
        'sql datasets/demo "DESCRIBE episodes"',
    ),
)
@dataset_argument
@click.argument("query")
@split_options
@format_option("csv")
def command(dataset: str, query: str, split_options: SplitOptions, output_format: str) -> None:
    """Query a dataset and its provenance with read-only DuckDB SQL.

    The tables are runs, parameters, attempts, draws, groups, episodes, frames, labels and labelled_attempts.
    """
    with opened(dataset, split_options) as data:
        catalog = data.catalog_for(query)
        batches = catalog.stream(catalog.user_query(query))
        first = list(islice(batches, 2))  # the columns, and the rows that the query took its time over
    with reader_may_leave():
        write_rows(chain(first, batches), output_format)
    # A view is short of whatever could not be read.
    for finding in catalog.reading_findings(videos=False):
        console(stderr=True).print(finding_lines(finding)[0], soft_wrap=True)
