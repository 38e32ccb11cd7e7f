"""A real Ray cluster whose nodes all lie on loopback, and which contacts nothing else."""

import os
import socket
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

# Ray reads some of these as it is imported.
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# Or a dataset that is still ending would connect anew, and the process would die with the cluster.
os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"
# With 0, Ray takes 127.0.0.1 on Linux too, and does not look for a route to the outside.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"


@contextmanager
def cluster(*nodes, **variables):
    """Each node is a dict of Ray's options for it. Import this module before Ray.

    Even with its statistics off, Ray asks the clouds' metadata addresses unless its home folder
    has a cluster's configuration, and it reports that they are off, here to a closed local port.
    """
    with tempfile.TemporaryDirectory() as home, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        (Path(home) / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        report = f"http://127.0.0.1:{closed.getsockname()[1]}"
        own = {"HOME": home, "RAY_USAGE_STATS_REPORT_URL": report}
        with mock.patch.dict(os.environ, own | variables):
            import ray
            from ray._private import ray_constants
            from ray.cluster_utils import Cluster

            assert not ray_constants.ENABLE_RAY_CLUSTER, "Ray was imported too early"
            made = Cluster()
            try:
                for node in nodes:
                    made.add_node(include_dashboard=False, **node)
                ray.init(made.address)
                yield ray
            finally:
                ray.shutdown()
                made.shutdown()
