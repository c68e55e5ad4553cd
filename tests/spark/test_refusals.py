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


@pytest.mark.parametrize(
    "option", ["recent", "only_seen", "where", "min_users", "boost", "max_per", "pin"]
)
def test_a_local_listing_option_is_refused(option):
    with pytest.raises(pc.SettingsError, match=f"{option} on Spark.*to_local"):
        SparkModel(None).recommend_many(**{option: 1})
    with pytest.raises(TypeError, match=f"{option}_typo"):
        SparkModel(None).recommend_many(**{f"{option}_typo": 1})


def test_a_catalogue_is_refused():
    with pytest.raises(TypeError, match="items"):
        pc.spark.fit(None, items="products.csv")
    data = pc.read({"user": [1], "item": [2]}).with_items([{"item": 2, "price": 3}])
    with pytest.raises(pc.SettingsError, match="catalogue"):
        pc.spark.fit(data)
    with pytest.raises(AttributeError, match="item_attributes"):
        SparkModel(None).item_attributes(2)
