from tests.tables.conftest import either_size, saved  # noqa: F401
