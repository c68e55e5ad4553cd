"""Training and recommending on Spark, for events that outgrow one machine."""

from penchant.extras import require_extra
from penchant.spark.connect import refuse_connect_client

require_extra("spark", "pyspark", "pyarrow", "pandas")
refuse_connect_client()

from penchant.spark.fitting import fit  # noqa: E402
from penchant.spark.model import SparkModel, load  # noqa: E402

__all__ = ["SparkModel", "fit", "load"]
