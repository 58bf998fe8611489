"""Downloading from the Hugging Face Hub, which happens only for a dataset that is named `hf://owner/name`."""

import re
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from threading import Event
from typing import Any

from dr_audit.audit.foundation.errors import AuditError, DownloadError
from dr_audit.audit.foundation.extras import import_extra
from dr_audit.audit.foundation.text import count, first_line, some
from dr_audit.audit.foundation.work import Announcement, Progress
from dr_audit.audit.sources.dataset.files import escapes
from dr_audit.audit.sources.dataset.info import INFO_PATH
from dr_audit.audit.sources.dataset.snapshots import commit_files, not_downloaded, repo_id_of, snapshot_of
from dr_audit.audit.sources.dataset.storage import format_of, storage_formats

REVISIONS = ("v3.0", "main")
"""LeRobot asks for the tag of its format, and for the main branch only where there is no such tag."""
LARGE_BYTES = 50 * 10**6

# A `Path` keeps only one of the two slashes.
_SCHEME = "hf:/"
_ADDRESS = re.compile(r"hf:/+(?:datasets/)?(\w[\w.-]*/\w[\w.-]*)(?:@(\S+?))?/?")
_THREADS = 8
_REPORT_SECONDS = 0.1


def is_hub_address(name: str | Path) -> bool:
    return str(name).startswith(_SCHEME)


def download_metadata(address: str, cache: Path, progress: Progress) -> Path:
    """Returns the root. A dataset that is one file or table has no other metadata, and comes whole."""
    parts = _ADDRESS.fullmatch(address)
    if not parts or escapes(parts[2] or ""):
        raise AuditError(f"{address} is not of the form hf://owner/name or hf://owner/name@revision")
    snapshot = _snapshot(parts[1], parts[2], cache)
    download(snapshot, ["meta"], "metadata", progress)
    if (snapshot / INFO_PATH).exists() or format_of(snapshot):
        return snapshot
    suffixes = {suffix for each in storage_formats() for suffix in each.suffixes}
    paths = (PurePosixPath(name) for name, _ in commit_files(snapshot) if not escapes(name))
    outermost = (
        next((p for p in (*path.parents[::-1], path) if p.suffix in suffixes), None) for path in paths
    )
    match sorted({str(path) for path in outermost if path}):
        case [only]:
            download(snapshot, [only], "rows and pictures", progress)
            return snapshot / only
        case []:
            endings = " or ".join(sorted(suffixes))
            raise AuditError(f"hf://{parts[1]} has no {INFO_PATH}, and nothing whose name ends in {endings}")
        case several:
            raise AuditError(f"hf://{parts[1]} holds {some(several)}: download one, and give its path")


def download(folder: Path, paths: Iterable[str], what: str, progress: Progress) -> bool:
    """Whatever is not yet here of these files and folders of a snapshot. Returns whether there was any."""
    wanted = {name: size for name, size in not_downloaded(folder, paths).items() if not escapes(name)}
    if not (snapshot := snapshot_of(folder)) or not wanted:
        return False
    from rich.filesize import decimal  # opening a local dataset never needs it

    repo_id, total = repo_id_of(snapshot), sum(wanted.values())
    doing = f"Downloading {decimal(total)} of {what} in {count(len(wanted), 'file')}"
    progress(Announcement(f"{doing} to {snapshot}") if total >= LARGE_BYTES else doing, 0, total // 10**6)
    received: list[float] = []
    stopped = Event()
    options = {"revision": snapshot.name, "cache_dir": snapshot.parents[2], "repo_type": "dataset"}
    bar = _silent_bar(received, stopped)

    def fetch(name: str) -> None:
        with _explained(repo_id, name):
            _library().hf_hub_download(repo_id, name, tqdm_class=bar, **options)

    pool = ThreadPoolExecutor(_THREADS, thread_name_prefix="download")
    try:
        waiting = {pool.submit(fetch, name) for name in wanted}
        while waiting:
            done, waiting = wait(waiting, _REPORT_SECONDS, FIRST_EXCEPTION)
            for future in done:
                future.result()
            progress(doing, int(min(sum(received), total)) // 10**6, total // 10**6)
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)
    return True


def _snapshot(repo_id: str, revision: str | None, cache: Path) -> Path:
    """Resolves the revision, and leaves the list of the commit's files in the cache."""
    hub = _library()

    def at(revision: str, **options: bool) -> Path:
        # Something must match, or the library warns.
        first = [INFO_PATH, ".gitattributes"]
        folder = hub.snapshot_download(
            repo_id,
            repo_type="dataset",
            revision=revision,
            cache_dir=cache,
            allow_patterns=first,
            tqdm_class=_silent_bar([], Event()),
            **options,
        )
        return Path(folder)

    with _explained(repo_id, revision):
        if revision:
            return at(revision)
        try:
            return at(REVISIONS[0])
        except hub.errors.RevisionNotFoundError:
            return at(REVISIONS[1])
        except hub.errors.LocalEntryNotFoundError as unreached:
            # The Hub did not say that there is no tag, so only what is here already may stand in for it.
            try:
                return at(REVISIONS[1], local_files_only=True)
            except hub.errors.LocalEntryNotFoundError:
                raise unreached from unreached.__cause__


@contextmanager
def _explained(repo_id: str, part: str | None) -> Iterator[None]:
    """`part` is the revision or the file that is asked for."""
    errors, address = _library().errors, f"hf://{repo_id}"
    try:
        yield
    except errors.RevisionNotFoundError as error:
        raise DownloadError(f"{address} has no revision {part or ' or '.join(REVISIONS)}") from error
    except Exception as error:  # the library passes on those of its HTTP client, which differs by release
        cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else None
        status = getattr(getattr(cause or error, "response", None), "status_code", None)
        if status in (401, 403) or isinstance(error, errors.RepositoryNotFoundError):
            message = (
                f"{address} does not exist, or is private or gated: if you have access, run `hf auth login`"
            )
        else:
            why = "the Hub limits the rate of requests" if status == 429 else first_line(cause or error)
            message = f"cannot download {f'{part} of ' * bool(part)}{address}: {why}. "
            message += "Try again later: finished files are kept"
        raise DownloadError(message) from error


def _library() -> Any:
    return import_extra("huggingface_hub", "hub", "an hf:// address")


def _silent_bar(received: list[float], stopped: Event) -> type:
    """The library reports bytes only to a progress bar. This one draws nothing, and can stop a download."""
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            options.pop("name", None)
            super().__init__(*arguments, **options | {"disable": True})

        def update(self, n: float | None = 1) -> None:
            if stopped.is_set():
                raise CancelledError
            received.append(n or 0)

    return Bar
