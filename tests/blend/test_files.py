"""A blend's arrays in a model file. Kernels check no bounds, so loading must."""

import numpy as np
import pytest

import penchant as pc
from tests.blend.samples import scorer_of, trained
from tests.model.test_storage import in_array, rewritten


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "blend.penchant"
    trained("timed").save(path)
    return path


def with_first(value):
    def change(array):
        array.flat[0] = value
        return array

    return change


def is_refused(saved, folder, name, change):
    try:
        pc.load(rewritten(saved, folder, {f"{name}.npy": change}))
    except pc.ModelFileError as error:
        return "damaged" in str(error)
    return False


def test_any_array_that_is_missing_misshapen_or_not_finite_is_refused(saved, tmp_path):
    for name, array in scorer_of(trained("timed")).arrays().items():
        changes = {
            "missing": lambda content: None,
            "short": in_array(lambda array: array[:-1]),
            "of another type": in_array(lambda array: np.zeros(array.shape, np.int16)),
            "with another axis": in_array(lambda array: array[..., None]),
        }
        if array.dtype.kind == "f":
            changes |= {str(value): in_array(with_first(value)) for value in (np.nan, np.inf)}
        for fault, change in changes.items():
            assert is_refused(saved, tmp_path, name, change), f"{name} is {fault}"


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("events.items", with_first(-1)),
        ("events.items", lambda items: items + 1),
        ("events.offsets", with_first(-1)),
        ("events.offsets", lambda offsets: offsets * 2),
        ("events.offsets", lambda offsets: offsets[[0, 2, 1, *range(3, len(offsets))]]),
        ("events.times", with_first(-(2**63))),
        ("events.phases", with_first(-1)),
        ("events.weights", with_first(-1)),
        ("neighbours.items", with_first(-1)),
        ("neighbours.items", lambda items: items + 1),
        ("neighbours.items", lambda items: items // 2),
        ("neighbours.offsets", lambda offsets: offsets * (offsets == offsets[-1])),
        ("neighbours.offsets", lambda offsets: offsets[[0, 2, 1, *range(3, len(offsets))]]),
        ("neighbours.sums", with_first(1e38)),
        ("sizes", with_first(-3)),
        ("habits", with_first(-1)),
        ("spectrum", with_first(-1)),
        ("mix", with_first(1e300)),
        ("clock.marks", lambda marks: marks * 2),
        ("clock.phases", with_first(50)),
        ("clock.counts", with_first(0)),
    ],
)
def test_an_array_out_of_range_is_refused(saved, tmp_path, name, change):
    assert is_refused(saved, tmp_path, name, in_array(change))


def test_a_damaged_room_for_neighbours_is_refused(tmp_path):
    pc.OnlineModel(trained("timed")).save(path := tmp_path / "live.penchant")
    changes = {"carried.neighbour_rooms.npy": in_array(with_first(2**31 - 1))}
    with pytest.raises(pc.ModelFileError, match="neighbour_rooms"):
        pc.OnlineModel(pc.load(rewritten(path, tmp_path, changes)))
