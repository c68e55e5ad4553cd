import pytest

from penchant.tables import compiled_parser, delimited


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file, and gives its path."""

    def save(content, name="events.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture(params=["small", "large"])
def either_size(request, monkeypatch):
    """Runs a test twice, the second time with every file taken for a large one."""
    if request.param == "large":
        monkeypatch.setattr(delimited, "_COMPILED_FROM", 0)
        monkeypatch.setattr(compiled_parser, "_BLOCK_BYTES", 24)
