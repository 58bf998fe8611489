"""Running scan tasks on a Dask cluster whose workers see the dataset at the same path."""

import time
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from dr_audit.audit.foundation.errors import ClusterError
from dr_audit.audit.foundation.text import first_line
from dr_audit.audit.sources.frames.threads import REPORT_SECONDS, Report
from dr_audit.audit.sources.scan.results import FileScan, ScanTask
from dr_audit.audit.sources.scan.running import scan_file

CONNECT_SECONDS = 10
# Long enough for a batch queue to start a job.
NO_WORKER_SECONDS = 600
_WORKER_POLL_SECONDS = 1


def run_on_cluster(tasks: Sequence[ScanTask], report: Report, address: str) -> list[FileScan]:
    """Dask runs a task again if its worker dies. Raises ClusterError."""
    try:
        from distributed import Client
    except ImportError as error:
        raise ClusterError('--cluster needs Dask: in the source folder, pip install ".[cluster]"') from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ClusterError(f"no Dask scheduler answers at {address}: {first_line(error)}") from error
    with client:
        # Each task has the file's size as it is here, for the worker to compare.
        jobs = [(task, _size(task), version("dr-audit")) for task in tasks]
        futures = client.map(_scan_on_worker, jobs, pure=False)
        scans: dict[int, FileScan] = {}
        staffed = time.monotonic()
        while len(scans) < len(tasks):
            ready = [at for at, future in enumerate(futures) if at not in scans and future.done()]
            scans |= zip(ready, _gather(client, [futures[at] for at in ready], address), strict=True)
            report(sum(len(tasks[at].stretches) for at in scans))
            if not ready:
                time.sleep(REPORT_SECONDS)
            if time.monotonic() - staffed > _WORKER_POLL_SECONDS and _has_workers(client, address):
                staffed = time.monotonic()
            elif time.monotonic() - staffed > NO_WORKER_SECONDS:
                raise ClusterError(f"the cluster at {address} had no worker for {NO_WORKER_SECONDS} s")
        return [scans[at] for at in range(len(tasks))]


def _gather(client: Any, futures: list[Any], address: str) -> list[FileScan]:
    try:
        return list(client.gather(futures))
    except Exception as error:  # whatever a worker raised, or Dask's account of a lost scheduler
        raise ClusterError(f"the scan failed on the cluster at {address}: {first_line(error)}") from error


def _has_workers(client: Any, address: str) -> bool:
    try:
        return bool(client.nthreads())
    except Exception as error:  # Dask has no one class for a connection that is gone
        raise ClusterError(f"the scheduler at {address} went away: {first_line(error)}") from error


def _size(task: ScanTask) -> int:
    files = (task.storage.folder / path for path in task.storage.files_of(task.path))
    return sum(file.stat().st_size for file in files if file.is_file())


def _scan_on_worker(job: tuple[ScanTask, int, str]) -> FileScan:
    """A worker that is set up wrongly must not pass for damage to the dataset."""
    task, size, release = job
    if version("dr-audit") != release:
        raise ClusterError(f"a worker has dr-audit {version('dr-audit')}, not {release}")
    if not size or _size(task) != size:
        path = task.storage.folder / task.path
        raise ClusterError(f"a worker does not see the same {path}; all machines need shared storage")
    return scan_file(task)
