"""Running scan tasks on this machine's cores. Results do not depend on where or in what order tasks run."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from threading import Event

from dr_audit.audit.foundation.work import local_cores
from dr_audit.audit.sources.scan.images import scan_images
from dr_audit.audit.sources.scan.results import Checkpoint, FileScan, ScanTask
from dr_audit.audit.sources.scan.videos import scan_video

Report = Callable[[int], None]
"""Told how many stretches are done, several times a second. It may raise, to cancel."""

REPORT_SECONDS = 0.1


def scan_file(task: ScanTask, checkpoint: Checkpoint = lambda: None) -> FileScan:
    """A pure function of the task and of its one file."""
    return (scan_video if task.camera.is_video else scan_images)(task, checkpoint)


def run_locally(tasks: Sequence[ScanTask], report: Report) -> list[FileScan]:
    """Threads cost nothing to start, and FFmpeg, Pillow and Arrow all work without the interpreter's lock."""
    stopped = Event()
    finished: list[int] = []

    def checkpoint() -> None:
        if stopped.is_set():
            raise CancelledError

    def run(task: ScanTask) -> FileScan:
        scan = scan_file(task, checkpoint)
        finished.append(len(task.stretches))
        return scan

    pool = ThreadPoolExecutor(local_cores(), thread_name_prefix="scan")
    try:
        futures = [pool.submit(run, task) for task in tasks]
        for future in futures:
            while not future.done():
                report(sum(finished))
                wait([future], REPORT_SECONDS)
        report(sum(finished))
        return [future.result() for future in futures]
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)
