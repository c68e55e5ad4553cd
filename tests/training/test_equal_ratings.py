import numpy as np
import pytest

import penchant as pc

pytestmark = pytest.mark.parametrize("recipe", [pc.ExplicitALS(epochs=2), pc.ExplicitSGD(epochs=2)])
PAIRS = {"user": [1, 1, 2, 2], "item": ["a", "b", "a", "c"]}


@pytest.mark.parametrize(
    "columns",
    [
        {"value": [4, 4, 4, 4]},
        {"value": [4, 4, 4, 1], "weight": [1, 2, 1, 0]},
        {"value": [1, 4, 4, 4], "item": ["a", "a", "a", "c"]},
    ],
    ids=["all", "all that count", "all that stand"],
)
def test_equal_ratings_are_refused(recipe, columns):
    with pytest.raises(pc.DataError, match=r"every rating is 4.*EALS"):
        pc.fit(pc.read(PAIRS | columns), recipe)


def test_a_live_model_still_refits_once_its_ratings_have_become_equal(recipe):
    live = pc.OnlineModel(pc.fit(pc.read(PAIRS | {"value": [4, 4, 4, 1]}), recipe))
    live.update([2], ["c"], values=[4])
    live.refit()
    assert np.allclose(live.predict([1], ["c"]), 4)
