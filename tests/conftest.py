import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.contract.checks")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# A shell's background job starts with SIGINT ignored, and the Ctrl-C tests need it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets."""
    if not os.environ.get("PENCHANT_DATA"):
        pytest.skip("PENCHANT_DATA is not set, so the public data sets are not at hand")
    return Path(os.environ["PENCHANT_DATA"])


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    """Runs after pytest's own totals. Under xdist only the main process prints."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not os.environ.get("PENCHANT_DATA"):
        reporter.write_line(
            "The accuracy tests were skipped: PENCHANT_DATA is not set. See docs/datasets.md.",
            yellow=True,
        )
