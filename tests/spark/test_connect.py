import subprocess
import sys

import pytest

import penchant as pc
from penchant.spark.session import prepare


def test_the_connect_client_alone_is_refused_on_import():
    script = """
import sys, penchant
sys.modules["pyspark.core"] = sys.modules["py4j"] = None  # what pyspark-client lacks
try:
    import penchant.spark
except penchant.SettingsError as error:
    print(isinstance(error, ImportError), error)
"""
    said = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert said.startswith("True penchant.spark needs RDDs, which Spark Connect does not offer.")
    assert "in place of pyspark-client" in said


def test_a_connect_session_is_refused():
    kind = type("SparkSession", (), {"__module__": "pyspark.sql.connect.session"})
    with pytest.raises(pc.SettingsError, match="Spark Connect"):
        prepare(kind())
