"""A real Dask scheduler with two worker processes, all on 127.0.0.1 and without a dashboard."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.foundation.errors import ClusterError
from dr_audit.audit.rules import Audit
from dr_audit.audit.rules.verdict import CancelledError, check
from dr_audit.audit.sources.dataset.storage import open_storage
from dr_audit.audit.sources.scan import cluster as scan_cluster
from dr_audit.audit.sources.scan.results import ScanTask
from support import FIXTURES, WRIST, copy_dataset, run, run_json, video
from support.damage import spoil_packet
from support.docs import examples

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")


def start(workers):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        worker_dashboard_address=None,
    )


@pytest.fixture(scope="module")
def cluster():
    with start(2) as running:
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [
            each for process in family for each in process.net_connections() if each.status == "LISTEN"
        ]
        assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
        yield running


def test_the_report_is_that_of_a_local_run(cluster, l11, depth_ramp):
    spoil_packet(l11 / video(WRIST), 45)
    for root, rule in [(l11, "frames-corrupt"), (depth_ramp, "provenance-missing")]:
        remote = run_json("check", root, "--deep", "--cluster", cluster.scheduler_address)
        assert remote == run_json("check", root, "--deep")
        assert rule in [finding["rule"] for finding in remote["findings"]]
    assert cluster.scheduler.n_tasks > 0


def test_the_report_is_the_same_when_a_worker_is_killed(cluster, heavy):
    spoil_packet(heavy / video(WRIST), 300)
    killed = []

    def kill_a_busy_worker(what, done, total):
        busy = [worker.address for worker in list(cluster.scheduler.workers.values()) if worker.processing]
        if busy and not killed:
            killed.append(next(w.pid for w in cluster.workers.values() if w.worker_address == busy[0]))
            os.kill(killed[0], signal.SIGKILL)

    remote = check(Audit(open_catalog(heavy), None, "deep", kill_a_busy_worker, cluster.scheduler_address))
    assert killed
    assert remote == check(Audit(open_catalog(heavy), None, "deep"))
    assert "frames-corrupt" in [finding.rule for finding in remote.findings]


def test_cancelling_withdraws_the_tasks(cluster):
    def cancel(what, done, total):
        if what == "Decoding every frame":
            raise CancelledError

    with pytest.raises(CancelledError):
        check(Audit(open_catalog(FIXTURES / "heavy_banana"), None, "deep", cancel, cluster.scheduler_address))
    deadline = time.monotonic() + 30
    while cluster.scheduler.tasks and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not cluster.scheduler.tasks


def test_a_worker_without_the_files_is_no_finding(cluster, l11, monkeypatch):
    """A relative path means another place on a worker, as a path does that only this machine has."""
    monkeypatch.chdir(l11.parent)
    camera = open_catalog(l11).dataset.cameras[1]
    task = ScanTask(open_storage(l11), video(WRIST), camera, 5, False, ())
    with pytest.raises(ClusterError, match="shared storage"):
        unshared = replace(task, storage=open_storage(l11.relative_to(l11.parent)))
        scan_cluster.run_on_cluster([unshared], lambda done: None, cluster.scheduler_address)


def test_a_cluster_without_workers_does_not_hang(l11, monkeypatch):
    monkeypatch.setattr(scan_cluster, "NO_WORKER_SECONDS", 0.3)
    with start(0) as empty:
        result = run("check", l11, "--cluster", empty.scheduler_address)
    assert result.exit_code == 2 and "no worker" in result.stderr


def test_no_scheduler_is_exit_2(l11, monkeypatch):
    monkeypatch.setattr(scan_cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        result = run("check", l11, "--cluster", f"tcp://127.0.0.1:{held.getsockname()[1]}")
    assert result.exit_code == 2 and "no Dask scheduler answers" in result.stderr


def test_without_the_extra_it_says_what_to_install(l11, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    result = run("check", l11, "--cluster", "never-dialled")
    assert result.exit_code == 2 and ".[cluster]" in result.stderr


@pytest.fixture
def beside_the_sample(tmp_path, monkeypatch):
    copy_dataset(FIXTURES / "l11_banana_dr", tmp_path / "datasets/l11_banana_dr")
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("beside_the_sample")
def test_the_documented_cluster_on_one_machine(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        script = examples("test_the_documented_cluster_on_one_machine")[0].replace(
            "8786", str(free.getsockname()[1])
        )
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    with Path("log").open("w") as log:
        shell = subprocess.Popen(["bash", "-c", script], stdout=log, stderr=log, start_new_session=True)
    try:
        assert shell.wait(120) == 0, Path("log").read_text()
    finally:
        os.killpg(shell.pid, signal.SIGKILL)
    assert "PASS" in Path("log").read_text()


@pytest.mark.usefixtures("beside_the_sample")
def test_the_documented_slurm_script(cluster, monkeypatch, capsys):
    """There is no SLURM here, so our local cluster stands in for the one that its jobs would form."""
    jobs = SimpleNamespace(scheduler_address=cluster.scheduler_address, scale=lambda jobs: None)
    jobqueue = SimpleNamespace(SLURMCluster=lambda **options: nullcontext(jobs))
    monkeypatch.setitem(sys.modules, "dask_jobqueue", jobqueue)
    with pytest.raises(SystemExit, match="0"):
        exec(examples("test_the_documented_slurm_script")[0], {})
    assert '"depth": "deep"' in capsys.readouterr().out
