"""The rollouts in a cell of a success map, and each one's video beside the nearest training episode."""

from dataclasses import replace
from pathlib import Path

from dr_audit.audit.analyses.comparison import most_similar
from dr_audit.audit.analyses.evaluation import Evaluation, Policy
from dr_audit.audit.analyses.evaluation.limits import column_of
from dr_audit.audit.analyses.evaluation.success_map import Place, SuccessMap
from dr_audit.audit.browse.browser import Browser
from dr_audit.audit.browse.playable import Playable, load_playable
from dr_audit.audit.browse.playback import Playback, pair_up
from dr_audit.audit.catalog import Catalog, Row, literal, open_catalog
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.sources.frames import Footage
from dr_audit.audit.sources.frames.pairs import viewing_order
from dr_audit.audit.sources.frames.video import DECODE_ERRORS, open_video
from dr_audit.audit.sources.rollouts.log import Log, without_episodes
from dr_audit.schemas.store import RunRecords

MOST_ROLLOUTS = 2_000
_OFF_THE_MAP = 0.1
_VIDEO = "video"


class RolloutBrowser:
    """Its methods are slow the first time."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        self._browsers: dict[int, Browser] = {}

    def in_cell(self, policy: Policy, shown: SuccessMap, place: Place) -> list[Row]:
        """Failures first. `values` are those on the map's axes."""
        catalog = policy.catalog
        values = ", ".join(column_of(axis.name, catalog) + f" AS v{at}" for at, axis in enumerate(shown.axes))
        rows = catalog.rows(f"""
            SELECT attempt, outcome, failure_reason, seed, {values} FROM attempts
            WHERE {shown.condition(place, catalog)}
            ORDER BY outcome <> 'failure', outcome = 'success', attempt LIMIT {MOST_ROLLOUTS}
        """)
        return [row | {"values": [row[f"v{at}"] for at in range(len(shown.axes))]} for row in rows]

    def playback(self, policy: Policy, attempt: int, shown: SuccessMap) -> Playback:
        rollout, training = self._playable(policy, attempt), self.evaluation.training
        nearest = self._nearest(policy, attempt, [axis.name for axis in shown.axes])
        if training is None or nearest is None:
            return Playback(rollout)
        if id(training) not in self._browsers:
            self._browsers[id(training)] = Browser(training.catalog)
        episode = load_playable(self._browsers[id(training)], nearest, "nearest in training")
        if shared := tuple(key for key in episode.footage.camera_keys if key in rollout.footage.camera_keys):
            episode = replace(episode, footage=replace(episode.footage, camera_keys=shared))
        return pair_up(rollout, episode)

    def _nearest(self, policy: Policy, attempt: int, axes: list[str]) -> int | None:
        """By the draws that both record, and most of all by those on the map."""
        if (training := self.evaluation.training) is None:
            return None
        (row,), data = policy.catalog.attempt_rows([attempt]), training.catalog
        ours = {p.name: row[p.column] for p in policy.catalog.parameters if p.has_draws}
        kinds = {p.name: p.is_categorical for p in data.parameters if p.has_draws}
        shared = {n: v for n, v in ours.items() if v is not None and kinds.get(n) == isinstance(v, str)}
        if not shared and row["task"] is None:
            return None
        among = training.trained if shared else f"{training.trained} AND task = {literal(row['task'])}"
        weights = {name: _OFF_THE_MAP for name in shared if name not in axes}
        return most_similar(data, among, row["task"], shared, weights)

    def _playable(self, policy: Policy, attempt: int) -> Playable:
        """Opened in its own log, where its clips and videos are."""
        row = int(policy.attempts.searchsorted(attempt))
        log = policy.logs[policy.training_seeds[row]]
        row -= int(policy.training_seeds.searchsorted(policy.training_seeds[row]))
        if id(log) not in self._browsers:
            self._browsers[id(log)] = Browser(_catalog_of(log))
        browser = self._browsers[id(log)]
        tried = "SELECT attempt FROM attempts ANTI JOIN (FROM runs WHERE copy_of NOT NULL) USING (run_id)"
        playable = load_playable(browser, browser.catalog.value(f"{tried} ORDER BY 1 LIMIT 1 OFFSET {row}"))
        if isinstance(log.runs[0], RunRecords):
            return playable
        if row not in log.videos:
            return replace(playable, footage=Footage(why_none="The log has no video of this rollout."))
        # A log does not name its camera. It stands over the training data's first one.
        training = self.evaluation.training
        cameras = viewing_order(training.catalog.dataset.cameras) if training else []
        key, video = cameras[0].key if cameras else _VIDEO, log.videos[row].as_posix()
        footage = Footage(_frames_and_rate(log, Path(video))[0], (key,), clips=((key, video),))
        return replace(playable, footage=footage, role="the log's video")


def _catalog_of(log: Log) -> Catalog:
    if isinstance(log.runs[0], RunRecords):
        return open_catalog(log.path)
    fps = next((_frames_and_rate(log, video)[1] for video in log.videos.values()), 1)
    return Catalog(without_episodes(log.path, fps), Policy("", [log]).catalog.provenance)


def _frames_and_rate(log: Log, video: Path) -> tuple[int, float]:
    try:
        with open_video((log.path if log.path.is_dir() else log.path.parent) / video) as container:
            stream = container.streams.video[0]
            return sum(bool(packet.size) for packet in container.demux(stream)), float(
                stream.average_rate or 1
            )
    except DECODE_ERRORS as error:
        raise UnreadableError(f"cannot play {video}: {getattr(error, 'strerror', None) or error}") from error
