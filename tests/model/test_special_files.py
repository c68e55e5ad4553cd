"""A model is opened only from an ordinary file, since anything else may never end."""

import os
import shutil
from pathlib import Path

import pytest

import penchant as pc
from penchant.cli.main import run

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs named pipes and devices")

TESTS = Path(__file__).parents[1]
ORDERS = str(TESTS.parent / "examples" / "orders.csv")
REFUSAL = "it is a folder, pipe or device"


@pytest.fixture(params=["device", "link", "pipe"])
def special(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkfifo("pipe")  # nobody writes to it, so opening it would wait for ever
    os.symlink("/dev/zero", "link")
    return "/dev/zero" if request.param == "device" else request.param


def test_the_library_refuses_it(special, tmp_path):
    for path in (special, tmp_path):
        with pytest.raises(pc.ModelFileError, match=REFUSAL):
            pc.load(path)


@pytest.mark.parametrize(
    "command",
    [
        ["info"],
        ["recommend", "--all"],
        ["fit", ORDERS, "-o", "new.penchant", "--start-from"],
        ["serve", "--port", "0", "--state", "new-state"],
        ["serve", "--port", "0", "--state", "used-state"],
    ],
    ids=["info", "recommend", "fit", "serve", "restart"],
)
def test_each_command_refuses_it(command, special, capsys, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)  # a server takes over SIGTERM
    shutil.copytree(TESTS / "server" / "formats" / "1" / "state", "used-state")
    assert run([*command, special]) != 0
    assert REFUSAL in capsys.readouterr().err


def test_a_link_to_a_model_opens(tmp_path):
    model = TESTS / "model" / "fixtures" / "version-1-eals.penchant"
    (tmp_path / "link").symlink_to(model)
    assert pc.load(tmp_path / "link").losses == pc.load(model).losses
