"""A bad cache costs a compile, never the job."""

import os
import runpy
import subprocess
import sys

import numba
import pytest

MODULE = """
from penchant.kernels.compiling import kernel

@kernel
def double(number):
    return 2 * number
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    (tmp_path / "doubling.py").write_text(MODULE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    numba.core.config.reload_config()
    yield tmp_path / "cache"
    monkeypatch.undo()
    numba.core.config.reload_config()


def compiles():
    """Use the kernel on two types as a new process would, and count the compiles."""
    double = runpy.run_module("doubling", run_name=__name__)["double"]
    assert [repr(double(4)), repr(double(0.25))] == ["8", "0.5"]
    return double.stats.cache_misses.total()


def python(script):
    return subprocess.Popen([sys.executable, "-c", script])


def files_in(cache):
    return sorted(path for path in cache.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: bytes(len(data)),
        lambda data: data[:1000] + bytes(500) + data[1500:],
        lambda data: data.replace(b"double", b"treble"),
    ],
    ids=["empty", "cut", "zeroed", "zeroed-code", "altered"],
)
def test_a_damaged_file_is_compiled_again_and_replaced(cache, damage):
    assert compiles() == 2
    for file in files_in(cache):
        file.write_bytes(damage(file.read_bytes()))
    assert [compiles(), compiles()] == [2, 0]


def test_the_code_for_other_types_is_never_run(cache):
    compiles()
    first, second = files_in(cache)
    first.write_bytes(second.read_bytes())
    assert [compiles(), compiles()] == [1, 0]


def test_another_release_of_numba_compiles_again(cache, monkeypatch):
    compiles()
    monkeypatch.setattr(numba, "__version__", "0.1")
    assert compiles() == 2


def test_a_file_that_can_be_neither_read_nor_replaced_is_passed_by(cache):
    compiles()
    for file in files_in(cache):
        file.unlink()
        file.mkdir()
    assert [compiles(), compiles()] == [2, 2]


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_full_disk_leaves_the_job_whole_and_no_litter(cache):
    with python("""
import resource, sys
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
sys.dont_write_bytecode = True
from doubling import double
assert double(4) == 8
""") as process:
        assert process.wait() == 0
    assert files_in(cache) == []


def test_processes_that_compile_at_once_keep_each_others_work(cache):
    # Each waits just before its first file takes its place, until the other has got as far.
    script = """
import os, pathlib, time
from doubling import double

def replace(*paths, replace=os.replace):
    pathlib.Path(f"{os.getpid()}.ready").touch()
    for _ in range(6000):
        if len(list(pathlib.Path().glob("*.ready"))) < 2:
            time.sleep(0.01)
    replace(*paths)

os.replace = replace
"""
    with python(f"{script}double(4)") as first, python(f"{script}double(0.25)") as second:
        assert (first.wait(), second.wait()) == (0, 0)
    assert len(list(cache.parent.glob("*.ready"))) == 2
    assert compiles() == 0
