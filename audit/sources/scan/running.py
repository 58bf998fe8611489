"""Running scan tasks on this machine's cores. Results do not depend on where or in what order tasks run."""

from collections.abc import Sequence
from contextlib import nullcontext

from dr_audit.audit.foundation.work import local_cores
from dr_audit.audit.sources.frames.threads import Checkpoint, Report, in_threads
from dr_audit.audit.sources.scan.images import scan_images
from dr_audit.audit.sources.scan.results import FileScan, ScanTask
from dr_audit.audit.sources.scan.videos import scan_video


def scan_file(task: ScanTask, checkpoint: Checkpoint = lambda: None) -> FileScan:
    """A pure function of the task and of its one file."""
    return (scan_video if task.camera.is_video else scan_images)(task, checkpoint)


def run_locally(tasks: Sequence[ScanTask], report: Report) -> list[FileScan]:
    """It reports how many stretches are done."""

    def run(checkpoint: Checkpoint, task: ScanTask) -> FileScan:
        return scan_file(task, checkpoint)

    return in_threads(run, tasks, nullcontext, local_cores(), report, lambda task: len(task.stretches))
