"""The scan of one camera's images, embedded in a Parquet file."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.sources.dataset import Camera
from dr_audit.audit.sources.dataset.files import diagnose
from dr_audit.audit.sources.dataset.rows import READ_ERRORS
from dr_audit.audit.sources.frames.picture import from_cell
from dr_audit.audit.sources.scan.meter import FrameMeter
from dr_audit.audit.sources.scan.results import Checkpoint, FileScan, ScanTask, sample_frames

_BATCH_ROWS = 32


def scan_images(task: ScanTask, checkpoint: Checkpoint) -> FileScan:
    scans = {}
    try:
        with pq.ParquetFile(task.root / task.path, buffer_size=2**20, pre_buffer=False) as file:
            cells = _cells(file, task.camera.key, int(task.stretches[0].start))
            for stretch in task.stretches:
                meter, samples = FrameMeter(stretch.length), sample_frames(stretch.length)
                for position, cell in cells:
                    checkpoint()
                    row = position - int(stretch.start)
                    if row >= 0 and (task.deep or row in samples or _is_hollow(cell, task.camera)):
                        try:
                            meter.add_picture(row, from_cell(cell, task.root, task.camera))
                        except UnreadableError as error:
                            meter.fail(row, str(error))
                    if row == stretch.length - 1:
                        break
                scans[stretch.number] = meter.finish()
    except READ_ERRORS as error:
        return FileScan(fault=diagnose(task.root, task.path, error))
    return FileScan(scans)


def _cells(file: pq.ParquetFile, column: str, first: int) -> Iterator[tuple[int, pa.Scalar]]:
    """Each cell with its row in the file, from the row group that holds the row `first`."""
    sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
    start = int(np.searchsorted(np.cumsum(sizes), first, side="right"))
    batches = file.iter_batches(_BATCH_ROWS, range(start, len(sizes)), [column], use_threads=False)
    return enumerate((cell for batch in batches for cell in batch.column(0)), sum(sizes[:start]))


def _is_hollow(cell: pa.Scalar, camera: Camera) -> bool:
    """Whether the image is absent, or in a file of its own that may be."""
    if camera.is_array:
        return not cell.is_valid
    content = cell.get("bytes") if cell.is_valid and isinstance(cell, pa.StructScalar) else cell
    return not (isinstance(content, pa.BinaryScalar) and content.is_valid and content.as_buffer().size)
