"""What rules are about. A subject that only one module needs has a name there, unless it is an option."""

from dr_audit.audit.rules.rule import Subject

DATASET = Subject("no LeRobot dataset", lambda audit: not audit.dataset.is_provenance_alone)
LEROBOT = Subject("no LeRobot dataset", lambda audit: audit.dataset.info.is_lerobot)
"""LeRobot's lists, totals and statistics, whatever holds the rows."""
LEROBOT_PARQUET = Subject("no Parquet files of LeRobot", lambda audit: audit.dataset.info.is_lerobot_parquet)
EPISODES = Subject("no episodes", lambda audit: audit.dataset.episodes)
ROWS = Subject("no readable rows", lambda audit: any(e.rows for e in audit.dataset.episodes.values()))
CAMERAS = Subject("no cameras", lambda audit: audit.dataset.episodes and audit.dataset.cameras)
VIDEOS = Subject(
    "no videos", lambda audit: audit.dataset.episodes and any(c.is_video for c in audit.dataset.cameras)
)
DEPTH = Subject("no depth camera", lambda audit: any(camera.is_depth for camera in audit.dataset.cameras))
ATTEMPTS = Subject("no attempts", lambda audit: len(audit.catalog.provenance.attempts))
DRAWS = Subject("no draws", lambda audit: len(audit.catalog.provenance.draws))

# What the user asked for.
EVAL_EPISODES = Subject("no eval episodes", lambda audit: audit.split and audit.split.eval_sides)
EVAL_SEEDS = Subject("no --eval-seeds", lambda audit: audit.split and audit.split.eval_seeds)
EVAL_DATASET = Subject("no --eval-dataset", lambda audit: audit.split and audit.split.eval_catalog)
ONE_DATASET = Subject("the sides are two datasets", lambda audit: not EVAL_DATASET.is_present(audit))
HOLD_OUT = Subject("no --hold-out", lambda audit: audit.split and audit.split.hold_out)
REGIONS = Subject("no --require", lambda audit: audit.regions)
FINGERPRINT = Subject("no --expect", lambda audit: audit.expect)


def column(name: str) -> Subject:
    return Subject(f"no column {name}", lambda audit: name in audit.dataset.value_columns)


def colour_cameras(least: int) -> Subject:
    return Subject(
        "no colour camera" if least == 1 else f"fewer than {least} colour cameras",
        lambda audit: audit.dataset.episodes and sum(not c.is_depth for c in audit.dataset.cameras) >= least,
    )


def episodes(least: int) -> Subject:
    return Subject(f"fewer than {least} episodes", lambda audit: len(audit.dataset.episodes) >= least)


def any_row(lacking: str, source: str) -> Subject:
    """`source` is what follows FROM in a query of the catalog."""
    return Subject(lacking, lambda audit: audit.catalog.value(f"SELECT EXISTS (FROM {source})"))
