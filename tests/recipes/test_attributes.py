from collections import Counter

from penchant.families.ratings.vocabulary import Vocabulary


def vocabulary(cells):
    return Vocabulary.of({"x": str(cell)} for cell in cells)


def test_a_few_numbers_are_codes():
    codes = vocabulary(range(21))
    assert len(codes.values) == 21
    assert codes.places_of({"x": "21", "other": "1"}) == []


def test_many_numbers_fall_into_even_bins_that_take_new_numbers_too():
    ages = vocabulary([*range(80), "unknown"])
    sizes = Counter(ages.places_of({"x": str(age)})[0] for age in range(80))
    assert list(sizes.values()) == [10] * 8
    assert ages.places_of({"x": "130.5"}) == ages.places_of({"x": "79"})
    assert set(ages.places_of({"x": "unknown"})) == set(range(9)) - set(sizes)


def test_a_number_that_most_users_share_has_its_own_bin():
    spend = vocabulary([0] * 900 + list(range(1, 101)))
    assert spend.places_of({"x": "0"}) != spend.places_of({"x": "1"})
