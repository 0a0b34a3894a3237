"""File fits on worker processes."""

import multiprocessing
import os
import signal
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

import polars_aepc as aepc
from polars_aepc.cli.app import app
from polars_aepc.streaming.cluster import FileSource
from polars_aepc.streaming.fit import fit
from polars_aepc.tables.files.locations.find import find_files
from polars_aepc.tables.files.options import ReadOptions


@pytest.fixture
def files(tmp_path):
    rng, n = np.random.default_rng(0), 60_000
    x = np.sort(rng.standard_t(2, n))
    y = x + rng.normal(size=n)
    frame = pl.DataFrame({"x": x, "y": y, "label": y > 1, "g": rng.integers(3, size=n)})
    for i, part in enumerate(frame.with_row_index("line").iter_slices(10_000)):
        part.write_parquet(tmp_path / f"{i}.parquet", row_group_size=1000)
    return sorted(tmp_path.iterdir())


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    # The scheduler's plain HTTP server would otherwise listen on every interface.
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def assert_same_as_local(executor, files, *arguments, **options):
    found = aepc.fit_files(files, *arguments, executor=executor, **options)
    options.pop("max_tasks", None)
    local = pl.scan_parquet(files).aepc.fit(*arguments, **options)
    assert found.skipped == local.skipped
    assert_frame_equal(found.summary(), local.summary(), rel_tol=0, abs_tol=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {"target": "y"},
        {"target": "label", "by": "g", "settings": aepc.Settings(alpha_rule="least_squares")},
    ],
)
def test_dask_gives_the_local_fit(client, files, options):
    assert_same_as_local(client.get_executor(), files, **options)


def test_dask_reads_a_rewritten_file_again(client, files):
    assert_same_as_local(client.get_executor(), files, "y")
    (pl.read_parquet(files[0]).with_columns(pl.col("x") * 2)).write_parquet(files[0])
    assert_same_as_local(client.get_executor(), files, "y")


def test_an_error_on_a_worker_names_the_file(client, files):
    files[3].write_bytes(files[3].read_bytes()[:-100])
    with pytest.raises(aepc.TableFileError, match=r"3\.parquet cannot be read"):
        aepc.fit_files(files, executor=client.get_executor())


def test_a_worker_killed_midway_changes_nothing(client, files, tmp_path):
    mark = tmp_path / "killed"

    def die_once(function, *arguments):
        result = function(*arguments)
        if not mark.exists():
            mark.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    class Unlucky(Executor):
        """The worker that takes the third task of the first pass dies before it answers."""

        inner, tasks = client.get_executor(), 0

        def submit(self, *call):
            self.tasks += 1
            return self.inner.submit(*[die_once] * (self.tasks == len(files) + 3), *call)

    workers = set(client.run(os.getpid).values())
    assert_same_as_local(Unlucky(), files, "y", max_tasks=3)
    assert int(mark.read_text()) in workers - set(client.run(os.getpid).values())


def test_spawned_processes(files):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_same_as_local(pool, files, "y")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_processes_are_refused_before_they_hang(files):
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool,
        pytest.raises(aepc.ParameterError, match="spawn"),
    ):
        aepc.fit_files(files, executor=pool)


def test_the_command_reads_partitions_of_csv_files_on_a_cluster(client, files, tmp_path):
    folder = tmp_path / "parts"
    for i, file in enumerate(files[:2]):
        (folder / f"part={i}").mkdir(parents=True)
        pl.read_parquet(file, n_rows=500).write_csv(folder / f"part={i}" / "0.csv", separator=":")
    command = ["fit", str(folder), "--by", "part", "--separator", ":", "-o", str(tmp_path / "m")]
    tasks = client.cluster.scheduler.n_tasks
    CliRunner().invoke(app, [*command, "--scheduler", client.scheduler.address])
    assert client.cluster.scheduler.n_tasks > tasks
    local = aepc.fit_files(folder, by="part", separator=":")
    assert_frame_equal(aepc.load(tmp_path / "m").summary(), local.summary())


def test_a_long_file_is_several_tasks_and_few_are_out_at_once(files):
    futures = []

    class Counting(ThreadPoolExecutor):
        def submit(self, *call):
            assert sum(not future.done() for future in futures) < 2
            futures.append(super().submit(*call))
            return futures[-1]

    with Counting(4) as pool:
        source = FileSource(
            find_files(files[0], ReadOptions()),
            ReadOptions(),
            pool,
            max_tasks=2,
            rows_per_task=3000,
        )
        model = fit(source, "y", "x", None, aepc.Settings())
    assert model.summary()["rows"].item() == 10_000
    # One task looks at the file, and each of two passes is three.
    assert len(futures) == 1 + 2 * 3


def test_a_file_that_grows_between_passes_is_an_error(files):
    class Growing(ThreadPoolExecutor):
        tasks = 0

        def submit(self, *call):
            self.tasks += 1
            if self.tasks == 2 * len(files) + 1:
                pl.read_parquet(files[:2]).write_parquet(files[0])
            return super().submit(*call)

    with Growing(1) as pool, pytest.raises(aepc.SourceChangedError, match="70,000 rows"):
        aepc.fit_files(files, "y", executor=pool)


def test_csv_files_with_other_dtypes_and_column_orders(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n" + "".join(f"{i},no\n" for i in range(100)))
    (tmp_path / "b.csv").write_text("y;x\r\nyes;1000,0\r\n", encoding="utf-8-sig")
    (tmp_path / "c.csv").write_text("x,y\n")
    with ThreadPoolExecutor(2) as pool:
        for executor in (None, pool):
            model = aepc.fit_files(tmp_path / "*.csv", "y", executor=executor)
            found = list(model.parameters("x").values())
            assert found == pytest.approx([0.5, 225, 0.347925, 0.707525], abs=1e-6)
