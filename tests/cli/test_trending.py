import penchant as pc


def test_it_lists_what_the_library_lists(penchant, shop):
    best = pc.load(shop).trending(4, days=14).items
    outcome = penchant("trending", shop, "--days=14", "-n3", "--exclude", best[0], "--format=csv")
    assert [line.split(",")[1] for line in outcome.out.splitlines()[1:]] == best[1:]


def test_bad_days_are_named(penchant, shop):
    outcome = penchant("trending", shop, "--days=0")
    assert (outcome.code, "--days must be" in outcome.err) == (1, True)
