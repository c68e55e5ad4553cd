"""`penchant rollback`."""

from penchant.cli.client import ServerUrl, call
from penchant.cli.deploy import print_outcome


def rollback(url: ServerUrl) -> None:
    """Return a running server, and all its replicas, to the model before the last deploy."""
    print_outcome(call(url, "POST", "/v1/model/rollback"))
