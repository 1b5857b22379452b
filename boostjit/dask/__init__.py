"""Training and predicting on a Dask cluster.

`train` runs the usual training session on the client, with a `RemoteTrainer`. Its `Job` sends
requests to the workers and receives their trees, by way of the scheduler. Each worker runs an
ordinary `Trainer` on its local rows, whose `ClusterCommunicator` sums over all workers.
"""

from boostjit._optional import require

require("distributed", "dask")

from boostjit.dask.job import WorkerLostError  # noqa: E402
from boostjit.dask.prediction import predict  # noqa: E402
from boostjit.dask.training import train  # noqa: E402

__all__ = ["WorkerLostError", "predict", "train"]
