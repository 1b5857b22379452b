"""Training and predicting on a Dask cluster. docs/dask.md describes it.

client     training → job ──── orders and trees, by way of the scheduler ────┐
workers    worker: an ordinary Trainer on its shard, with ClusterPeers over a Mesh
"""

from boostjit._optional import require

require("distributed", "dask")

from boostjit.dask.job import WorkerLostError  # noqa: E402
from boostjit.dask.prediction import predict  # noqa: E402
from boostjit.dask.training import train  # noqa: E402

__all__ = ["WorkerLostError", "predict", "train"]
