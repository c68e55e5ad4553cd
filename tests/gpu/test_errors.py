import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
import triton

import penchant as pc
from penchant.gpu.card import Card


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (pc.EALS(solver="exact"), 'no "exact" solver'),
        (pc.ExplicitALS(solver="coordinate"), 'no "coordinate" solver'),
        (pc.ImplicitALS(factors=513), "up to 512 factors"),
        (pc.Blend(solver="exact"), 'no "exact" solver'),
        (pc.ExplicitSGD(), "not ExplicitSGD"),
    ],
)
def test_what_the_gpu_lacks_is_refused(data, recipe, message):
    with pytest.raises(pc.SettingsError, match=f'{message}.*device="cpu"'):
        pc.fit(data, recipe, device="cuda")


def test_a_blend_is_not_ranked_on_the_gpu(data):
    model = pc.fit(data, pc.Blend(factors=2, epochs=1))
    with pytest.raises(pc.SettingsError, match=r'does not rank for Blend.*device="cpu"'):
        model.recommend_many(device="cuda")


def assert_both_refuse(data, message, error=pc.SettingsError, device="cuda"):
    with pytest.raises(error, match=message):
        pc.fit(data, device=device, on_epoch=pytest.fail)
    with pytest.raises(error, match=message):
        pc.fit(data, pc.EALS(factors=2, epochs=1)).recommend_many(device=device)


@pytest.mark.parametrize("device", ["gpu", "cuda:1", None, 0])
def test_an_unknown_device_is_refused(data, device):
    assert_both_refuse(data, '"cpu" or "cuda"', device=device)


def test_a_missing_extra_is_named(data, monkeypatch):
    monkeypatch.setattr("penchant.extras.find_spec", lambda name: None)
    assert_both_refuse(data, r"penchant\[gpu\]", ImportError)


def test_another_system_is_not_told_to_install_the_extra(data, monkeypatch):
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    assert_both_refuse(data, "Linux only")


@pytest.mark.parametrize(("package", "version"), [(torch, "2.5.1+cu124"), (triton, "3.1.0")])
def test_an_old_release_is_named(data, monkeypatch, package, version):
    monkeypatch.setattr(package, "__version__", version)
    monkeypatch.delattr(triton, "knobs")  # which came with 3.4
    assert_both_refuse(data, rf"needs {package.__name__} \d.\d or later, and {version[:5]}")


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.fixture
def good_gpu(monkeypatch):
    """Stands in for an H100. Returns Triton's driver."""
    monkeypatch.setenv("TRITON_INTERPRET", "0")
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (9, 0))
    monkeypatch.setattr(torch, "ones", lambda *_, **__: None)
    driver = SimpleNamespace(get_current_target=lambda: None)
    monkeypatch.setattr(triton.runtime, "driver", SimpleNamespace(active=driver))
    return driver


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("version.cuda", None, "needs a CUDA build of PyTorch"),
        ("cuda.is_available", lambda: False, "found no NVIDIA GPU"),
        (
            "cuda.current_device",
            raising(RuntimeError("Cannot re-initialize CUDA in forked subprocess.")),
            "could not be started: Cannot re-initialize",
        ),
        (
            "ones",
            raising(RuntimeError("CUDA error: out of memory\nFor debugging consider")),
            "could not be started: CUDA error: out of memory. Check",
        ),
        ("cuda.get_device_capability", lambda _: (7, 5), "capability 7.5, and 8.0 or later"),
    ],
)
@pytest.mark.usefixtures("good_gpu")
def test_no_usable_gpu_is_a_clear_error(data, monkeypatch, name, value, message):
    monkeypatch.setattr(f"torch.{name}", value)
    assert_both_refuse(data, message)


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (subprocess.CalledProcessError(1, ["gcc", "main.c"]), "gcc.*Python's headers"),
        (PermissionError(13, "Permission denied", "/.triton"), "denied.*TRITON_CACHE_DIR"),
    ],
)
def test_no_way_to_build_is_a_clear_error(data, good_gpu, error, message):
    good_gpu.get_current_target = raising(error)
    assert_both_refuse(data, message)


@pytest.mark.usefixtures("good_gpu")
def test_what_pytorch_has_cached_counts_as_free(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (100, 1000))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 50)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: 20)
    card = Card()
    assert (card.device, card.free_bytes()) == (torch.device("cuda", 0), 130)


def test_too_little_gpu_memory_is_refused_before_any_copy(data, monkeypatch):
    monkeypatch.setattr(Card, "free_bytes", lambda card: 2**27)
    monkeypatch.setattr(Card, "upload", pytest.fail)
    assert_both_refuse(data, r"needs about 0\.\d\d GiB of GPU memory, and 0\.12 GiB is free")


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError(), RuntimeError("Triton Error [CUDA]: out of memory")]
)
def test_memory_that_another_program_takes_is_a_clear_error(data, monkeypatch, error):
    monkeypatch.setattr(Card, "upload", raising(error))
    assert_both_refuse(data, "ran out of memory")


def test_another_fault_is_not_blamed_on_memory(data, monkeypatch):
    monkeypatch.setattr(Card, "upload", raising(RuntimeError("CUDA error: launch failure")))
    assert_both_refuse(data, "launch failure", RuntimeError)


def test_the_gpu_is_never_chosen_unasked():
    script = """
import sys, penchant as pc
pc.fit(pc.read({"user": [1, 2], "item": [1, 2]}), pc.EALS(factors=2)).recommend_many()
assert not {"torch", "triton"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
