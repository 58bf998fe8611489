"""The scan of one camera's images, embedded in the rows."""

import pyarrow as pa

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.sources.dataset import Camera
from dr_audit.audit.sources.dataset.rows import READ_ERRORS
from dr_audit.audit.sources.frames.picture import from_cell
from dr_audit.audit.sources.frames.threads import Checkpoint
from dr_audit.audit.sources.scan.meter import FrameMeter
from dr_audit.audit.sources.scan.results import FileScan, ScanTask, sample_frames


def scan_images(task: ScanTask, checkpoint: Checkpoint) -> FileScan:
    scans = {}
    wanted = [
        int(stretch.start) + row
        for stretch in task.stretches
        for row in (range(stretch.length) if task.deep else sorted(set(sample_frames(stretch.length))))
    ]
    try:
        cells = task.storage.open_rows(task.path).cells(task.camera.key, wanted)
        for stretch in task.stretches:
            meter, samples = FrameMeter(stretch.length, task.signs), sample_frames(stretch.length)
            for position, cell in cells:
                checkpoint()
                row = position - int(stretch.start)
                if row >= 0 and (task.deep or row in samples or _is_hollow(cell, task.camera)):
                    try:
                        meter.add(row, from_cell(cell, task.storage.folder, task.camera))
                    except UnreadableError as error:
                        meter.fail(row, str(error))
                if row == stretch.length - 1:
                    break
            scans[stretch.number] = meter.finish()
    except READ_ERRORS as error:
        return FileScan(fault=task.storage.diagnose(task.path, error))
    return FileScan(scans)


def _is_hollow(cell: pa.Scalar, camera: Camera) -> bool:
    """Whether the image is absent, or in a file of its own that may be."""
    if camera.is_array:
        return not cell.is_valid
    content = cell.get("bytes") if cell.is_valid and isinstance(cell, pa.StructScalar) else cell
    return not (isinstance(content, pa.BinaryScalar) and content.is_valid and content.as_buffer().size)
