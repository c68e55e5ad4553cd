import errno
import os
import shutil
import subprocess
import sys

import pytest

from penchant.files import replacing

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")


def write(path, text):
    with replacing(path) as draft:
        draft.write_text(text)


def failing(code):
    def fail(*args, **options):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.fixture
def old(tmp_path):
    (tmp_path / "file").write_text("old")
    return tmp_path / "file"


def test_a_write_only_folder_takes_a_file(old):
    # Root ignores permissions unless it gives up that power.
    humble = [] if os.geteuid() else ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    if humble and not shutil.which("setpriv"):
        pytest.skip("root cannot be made to obey permissions here")
    script = """
import os, sys
from penchant.files import replacing
assert not os.access(os.path.dirname(sys.argv[1]), os.R_OK)
with replacing(sys.argv[1]) as draft:
    draft.write_text("new")
"""
    old.parent.chmod(0o300)
    try:
        subprocess.run([*humble, sys.executable, "-c", script, old], check=True)
    finally:
        old.parent.chmod(0o700)
    assert (old.read_text(), os.listdir(old.parent)) == ("new", ["file"])


@pytest.mark.parametrize("code", [errno.EPERM, errno.EINVAL, errno.ENOSYS, errno.ENOTSUP])
@pytest.mark.parametrize("step", ["chmod", "fsync"])
def test_a_step_that_the_file_system_refuses_is_left_out(old, step, code, monkeypatch):
    old.chmod(0o600)
    monkeypatch.setattr(os, step, failing(code))
    write(old, "new")
    assert (old.read_text(), old.stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize("code", [errno.EIO, errno.ENOSPC])
def test_a_flush_that_fails_leaves_the_old_file(old, code, monkeypatch):
    monkeypatch.setattr(os, "fsync", failing(code))
    with pytest.raises(OSError, match=os.strerror(code)):
        write(old, "new")
    assert (old.read_text(), os.listdir(old.parent)) == ("old", ["file"])


@pytest.mark.parametrize("mode", [0o400, 0o640, 0o666])
def test_a_replaced_file_keeps_its_mode(old, mode):
    old.chmod(mode)
    write(old, "new")
    assert (old.read_text(), old.stat().st_mode & 0o777) == ("new", mode)
