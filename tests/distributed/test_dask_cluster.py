"""A real cluster of two worker processes, one of which dies."""

import os
import signal
import threading

import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

from upwell import Oversampler

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

pytestmark = pytest.mark.xdist_group("dask cluster")


@pytest.fixture
def client(tmp_path):
    settings = {"dataframe.convert-string": False, "temporary-directory": str(tmp_path)}
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set(settings),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            scheduler_kwargs={"dashboard": False},
            **loopback,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        # Dask waits for ever on a result that a worker cannot load. Closing makes that a failure.
        deadline = threading.Timer(180, client.close)
        deadline.start()
        yield client
        deadline.cancel()


def test_workers_killed_in_the_fit_and_in_the_output_change_nothing(client, mixed, tmp_path):
    def die_once(part, when, marker, partition_info=None):
        if partition_info["number"] == when and not marker.exists():
            marker.write_text(str(os.getpid()))
            part.to_parquet(marker.with_suffix(".parquet"))
            os.kill(os.getpid(), signal.SIGKILL)
        return part

    def dying(frame, when, marker):
        return frame.map_partitions(die_once, when, tmp_path / marker, meta=frame._meta)

    sampler, local = (
        Oversampler(random_state=0, sampling_strategy={"fraud": 30_000}) for _ in range(2)
    )
    X, y = local.fit_resample(mixed.drop(columns="label"), mixed["label"])
    table = dying(dd.from_pandas(mixed, 9), 6, "fit")
    lazy_X, lazy_y = sampler.fit_resample(table.drop(columns="label"), table["label"])
    assert (tmp_path / "fit").exists() and not (tmp_path / "output").exists()
    assert lazy_X.npartitions > 11
    got_X, got_y = dask.compute(dying(lazy_X, 10, "output"), lazy_y)
    assert_frame_equal(got_X, X, check_exact=True)
    assert_series_equal(got_y, y)

    killed = {int((tmp_path / marker).read_text()) for marker in ("fit", "output")}
    assert len(killed) == 2 and not killed & {os.getpid(), *client.run(os.getpid).values()}
    lost = dd.read_parquet(tmp_path / "output.parquet", columns=["amount"]).compute()
    assert len(lost) and lost["amount"].equals(got_X["amount"].loc[lost.index])
