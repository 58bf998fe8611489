"""A dataset, whatever its storage format. Damage becomes findings; the rest stays readable."""

from dr_audit.audit.sources.dataset.episodes import Episode, VideoWindow
from dr_audit.audit.sources.dataset.info import Camera, Feature, Info
from dr_audit.audit.sources.dataset.reader import Dataset, open_dataset
from dr_audit.audit.sources.dataset.rows import RowBatch

__all__ = ["Camera", "Dataset", "Episode", "Feature", "Info", "RowBatch", "VideoWindow", "open_dataset"]
