from tests.cli.conftest import examples, penchant

__all__ = ["examples", "penchant"]
