import io
import json
import pickle
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import penchant as pc
from penchant.cli.info import read_facts
from tests.contract.subjects import ITEMS, RECIPES, USERS, shop

FIXTURES = Path(__file__).parent / "fixtures"


def answers(model):
    return [
        model.recommend(USERS[1]).items,
        model.recommend(USERS[1]).scores,
        model.recommend(USERS[1]).labels,
        model.recommend("nobody").scores,
        model.recommend_from_history(ITEMS[:3], values=[1, 5, 2]).scores,
        [amount for _, amount in model.explain(USERS[1], ITEMS[5]).items],
        model.history(USERS[1])["time"].astype(str).tolist(),
    ]


@pytest.fixture(scope="module")
def model():
    return pc.fit(shop(RECIPES["eals-coordinate"]), RECIPES["eals-coordinate"])


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "shop.penchant"
    model.save(path)
    return path


def rewritten(saved, folder, changes, compression=zipfile.ZIP_STORED):
    """A well-formed zip, in which each named member has gone through a function."""
    path = folder / "changed.penchant"
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(path, "w", compression) as new:
        for name in old.namelist():
            if (content := changes.get(name, bytes)(old.read(name))) is not None:
                new.writestr(name, content)
    return path


def in_array(change):
    def apply(content):
        output = io.BytesIO()
        np.save(output, change(np.load(io.BytesIO(content))), allow_pickle=True)
        return output.getvalue()

    return apply


def in_header(**fields):
    return {"penchant.json": lambda content: json.dumps(json.loads(content) | fields)}


@pytest.mark.parametrize(
    "name", ["version-1-eals", "version-1-als", "version-2-blend", "version-2-bayes"]
)
def test_files_of_every_released_version_open_whole(name):
    expected = json.loads((FIXTURES / f"{name}.json").read_text())
    rounding = 1e-4 if "blend" in name else 1e-5  # its scores are larger, and sums of more terms
    for found, wanted in zip(
        answers(pc.load(FIXTURES / f"{name}.penchant")), expected, strict=True
    ):
        assert found == pytest.approx(wanted, abs=rounding)


def test_a_new_process_gives_the_same_answers(model, saved):
    script = (
        "import json, sys, penchant as pc; from tests.model.test_storage import answers;"
        "print(json.dumps(answers(pc.load(sys.argv[1]))))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, saved])
    assert json.loads(output) == answers(model)


def test_numpy_reads_the_file_without_pickle(model, saved):
    with np.load(saved, allow_pickle=False) as arrays:
        assert np.array_equal(arrays["item_vectors"], model.item_factors)
        assert json.loads(arrays["penchant.json"])["version"] == 1


def test_ids_keep_their_types(tmp_path):
    ids = [7, "8", 2**70, "x\0y", "Zoë"]
    pc.fit(pc.read({"user": ids, "item": range(5)})).save(tmp_path / "model")
    assert pc.load(tmp_path / "model").user_ids.tolist() == [7, "8", 2**70, "Zoë", "x\0y"]


@settings(max_examples=150)
@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255))
def test_an_altered_byte_is_refused_or_harmless(model, saved, place, flip):
    content = bytearray(saved.read_bytes())
    content[int(place * len(content))] ^= flip
    saved.with_name("altered").write_bytes(content)
    try:
        loaded = pc.load(saved.with_name("altered"))
    except pc.ModelFileError:
        return
    loaded.save(saved.with_name("again"))
    assert saved.with_name("again").read_bytes() == saved.read_bytes()


@pytest.mark.parametrize("read", [pc.load, read_facts])
def test_a_file_that_is_not_a_whole_model_is_named_for_what_it_is(read, saved, tmp_path):
    path, content = tmp_path / "file", saved.read_bytes()
    with pytest.raises(pc.ModelFileError, match="Cannot open"):
        read(path)
    for size in (100, len(content) // 2, len(content) - 1):
        path.write_bytes(content[:size])
        with pytest.raises(pc.ModelFileError, match="cut short"):
            read(path)
    np.savez(tmp_path / "other.npz", factors=np.ones(3))
    for foreign in (b"", b"user,item\n", pickle.dumps({}), (tmp_path / "other.npz").read_bytes()):
        path.write_bytes(foreign)
        with pytest.raises(pc.ModelFileError, match="not a Penchant model"):
            read(path)
    with pytest.raises(pc.ModelFileError, match=r"version 99.*Upgrade"):
        read(rewritten(saved, tmp_path, in_header(version=99)))


@pytest.mark.parametrize(
    "changes",
    [
        {"history.items.npy": in_array(lambda rows: rows + 1)},
        {"history.items.npy": in_array(lambda rows: rows[::-1])},
        {"history.offsets.npy": in_array(lambda offsets: offsets * 2)},
        {"history.times.npy": lambda content: None},
        {"item_vectors.npy": in_array(lambda table: table[1:])},
        {"item_vectors.npy": in_array(lambda table: table * np.nan)},
        {"item_vectors.npy": in_array(lambda table: table.astype(object))},
        {"missing.npy": in_array(lambda weights: weights[:3])},
        {"users.npy": in_array(lambda ids: ids // 2)},
        {"items.bytes.npy": in_array(lambda text: text | 0x80)},
        {
            "users.npy": lambda content: content.replace(
                b"(60,), }" + b" " * 10, b"(600000000000,), }"
            )
        },
        {"penchant.json": lambda content: "[" * 100_000},
        in_header(recipe={"kind": "EALS", "factors": 7}),
        in_header(calibration={"newest": 0, "scale": 0}),
    ],
)
def test_a_well_formed_file_with_bad_content_is_refused_cheaply(saved, tmp_path, changes):
    path = rewritten(saved, tmp_path, changes)
    tracemalloc.start()
    with pytest.raises(pc.ModelFileError, match="damaged"):
        pc.load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 * path.stat().st_size


def test_compressed_members_are_never_unpacked(saved, tmp_path):
    with pytest.raises(pc.ModelFileError, match="recompressed"):
        pc.load(rewritten(saved, tmp_path, {}, zipfile.ZIP_DEFLATED))


def test_a_failed_save_leaves_the_old_file(model, tmp_path, monkeypatch):
    def disk_full(*args, **options):
        raise OSError(28, "No space left on device")

    path = tmp_path / "model"
    path.write_text("old")
    monkeypatch.setattr(np.lib.format, "write_array", disk_full)
    with pytest.raises(OSError, match="No space"):
        model.save(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
