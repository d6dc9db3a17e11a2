"""Runs a Toy function over the blocks of a Dask array, on a cluster of processes."""

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import toyc

SOURCE = """
def nearest(points: <N, D>, centres: <K, D>) {
  var distance[n, k] = sum[d]((points[n, d] - centres[k, d]) ** 2);
  return argmin(distance, axis=1);
}
"""


def label(points: da.Array, centres: np.ndarray) -> da.Array:
    """The index of the centre nearest to each point. Blocks must hold whole rows."""
    # Dask already keeps every core busy, so each call gets one thread.
    program = toyc.compile(SOURCE, threads=1)
    labels: da.Array = points.map_blocks(
        program.nearest, centres=centres, drop_axis=1, meta=np.empty(0, np.int64)
    )
    return labels


def local_cluster() -> LocalCluster:
    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        # Even with no dashboard, the scheduler serves its health on some port.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )


def main() -> None:
    points = da.random.default_rng(0).normal(size=(1_000_000, 8), chunks=(100_000, 8))
    with local_cluster() as cluster, Client(cluster):
        labels = label(points, centres=np.eye(8))
        print("points at each centre:", da.bincount(labels, minlength=8).compute())


if __name__ == "__main__":
    main()
