"""What many rules are about. A subject that only one module needs is defined there."""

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
EVAL_EPISODES = Subject("no eval episodes", lambda audit: audit.split and audit.split.eval_sides)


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
