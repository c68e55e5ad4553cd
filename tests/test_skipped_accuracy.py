import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("data", "workers", "said"), [("", "0", True), ("", "1", True), ("folder", "0", False)]
)
def test_a_run_without_the_public_data_ends_by_saying_so(data, workers, said, tmp_path):
    (tmp_path / "conftest.py").write_text(Path(__file__).with_name("conftest.py").read_text())
    (tmp_path / "test_one.py").write_text("def test_one(public_data): pass")
    output = subprocess.check_output(
        [sys.executable, "-m", "pytest", "-q", "-n", workers],
        cwd=tmp_path,
        env=os.environ | {"PENCHANT_DATA": data},
        text=True,
    )
    assert output.count("accuracy tests were skipped") == said
    assert ("accuracy tests were skipped" in output.splitlines()[-1]) == said
