"""What Spark does not do is refused by name, before a session is needed."""

import pytest

import penchant as pc
from penchant.spark.model import SparkModel


def test_a_blend_is_refused():
    with pytest.raises(pc.SettingsError, match=r"not Blend.*pc\.fit"):
        pc.spark.fit(None, pc.Blend())


@pytest.mark.parametrize("option", ["event_values", "seen_events", "like_above"])
def test_a_local_reading_option_is_refused(option):
    with pytest.raises(TypeError, match=option):
        pc.spark.fit(None, **{option: 1})


@pytest.mark.parametrize("option", ["recent", "only_seen"])
def test_a_local_listing_option_is_refused(option):
    with pytest.raises(TypeError, match=option):
        SparkModel(None).recommend_many(**{option: 1})
