"""What happens next: `Blend()` beside the simple rules, and what each group of signals adds.

PENCHANT_DATA=... python -m benchmarks.next [--no-groups | --catalogues] [DATA ...]
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np

import penchant as pc
from benchmarks import datasets, new_items_data, next_data
from penchant.families.blend import groups, trainer
from penchant.families.blend.mixing import learn_mixes, weights_of
from penchant.metrics.criteria import Criteria
from penchant.model.frozen import state_of
from penchant.training.validation import Validation

Judge = Callable[[pc.Model | pc.Baseline], float]
Task = tuple[pc.Interactions, pc.Blend, dict[str, tuple[Judge, list[pc.Baseline]]]]

NEXT_VISIT = ("movietweetings", "online-retail", "grocery", "amazon-music", "ml-1m")
WITHIN_A_VISIT = ("yoochoose", "online-retail", "ml-1m", "movietweetings")
CATALOGUES = ("movietweetings", "online-retail", "grocery", "ml-1m")
REPEATS = ("online-retail", "grocery")
SEQUENCES = ("amazon-beauty", "amazon-sports", "ml-1m")


def ndcg(test: pc.Interactions, exclude_seen: bool, model: pc.Model | pc.Baseline) -> float:
    if isinstance(model, pc.Model):  # the same figure, without the slow percentile rank
        return Validation(test, "ndcg", Criteria(10, exclude_seen), None).score(model)
    return pc.evaluate(model, test, exclude_seen=exclude_seen)["ndcg"]


def by_time(name: str) -> Task:
    early, late = next_data.last_tenth(next_data.timed(name))
    train, test, rows = pc.read(early), pc.read(late), {}
    span = np.ptp(early["time"]) / np.timedelta64(1, "D")
    rules = [pc.baselines.trending(train, days=span / parts) for parts in (200, 50, 12)]
    if name in NEXT_VISIT:
        rows["Next visit"] = partial(ndcg, test, True), rules
    if name in REPEATS:
        again = pc.baselines.buy_again(train)
        rows["Next visit, repeats"] = partial(ndcg, test, False), [*rules, again]
    if name in WITHIN_A_VISIT:
        rows["Within a visit"] = partial(next_data.within_a_visit, train=early, test=late), []
    return train, pc.Blend(), rows


def in_order(name: str) -> Task:
    train, test = map(pc.read, next_data.last_rows(next_data.ordered(name)))
    rules = [pc.baselines.popular(train)]
    return train, pc.Blend(ordered=True), {"Sequence": (partial(ndcg, test, True), rules)}


def in_no_order(name: str) -> Task:
    train, test = datasets.gowalla() if name == "gowalla" else datasets.lastfm()
    rules = [pc.baselines.popular(train)]
    return train, pc.Blend(), {"No order": (partial(ndcg, test, True), rules)}


def blends(train: pc.Interactions, recipe: pc.Blend, names: list[str]) -> Iterator[pc.Model | None]:
    """The blend; then, for each group named, the same parts with the mix learned without it."""
    mixes, usable = [], groups.usable

    def learn_all(rehearsal, by_time, random):
        whole = learn_mixes(rehearsal, by_time, random)
        for name in names:
            kept = ~np.isin(np.arange(groups.SIGNALS), groups.GROUPS[name])
            if not (weights_of(whole)[:, : len(whole)] * ~kept).any():
                mixes.append(None)  # this kind of data has no use for it
                continue
            with patch.object(groups, "usable", lambda kept=kept, **kind: usable(**kind) & kept):
                mixes.append(weights_of(learn_mixes(rehearsal, by_time, random)) * kept)
        return whole

    with patch.object(trainer, "learn_mixes", learn_all):
        yield (model := pc.fit(train, recipe, progress=False))
    state = state_of(model)
    for weights in mixes:
        scorer = replace(state.scorer, weights=weights)
        yield None if weights is None else pc.Model(replace(state, scorer=scorer))


def with_catalogues(names: list[str]) -> None:
    """The next-visit rows with and without the data set's own catalogue, unsold items and all."""
    print("| Protocol | Data | `Blend()` | With the catalogue | Change |\n" + "|---" * 5 + "|")
    for name in names:
        train, recipe, rows = by_time(name)
        items, kinds = new_items_data.catalogue(name)
        both = train, train.with_items(items, kinds=kinds)
        models = [pc.fit(data, recipe, progress=False) for data in both]
        for protocol in [each for each in rows if each.startswith("Next visit")]:
            plain, described = map(rows[protocol][0], models)
            figures = f"{plain:.4f} | {described:.4f} | {described / plain - 1:+z.1%}"
            print(f"| {protocol} | {name} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", help="only these data sets")
    parser.add_argument("--no-groups", action="store_true", help="skip the slow last six columns")
    parser.add_argument("--catalogues", action="store_true", help="show what a catalogue changes")
    options = parser.parse_args()
    if options.catalogues:
        return with_catalogues(options.data or list(CATALOGUES))
    names = [] if options.no_groups else list(groups.groups_in(groups.SIGNALS))
    tasks = [(by_time, name) for name in dict.fromkeys(NEXT_VISIT + WITHIN_A_VISIT)]
    tasks += [(in_order, name) for name in SEQUENCES]
    tasks += [(in_no_order, name) for name in ("gowalla", "lastfm-2k")]
    columns = ["Protocol", "Data", "Best rule", "`EALS()`", "`ImplicitALS()`", "`Blend()`", *names]
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    for make, name in (task for task in tasks if task[1] in options.data or not options.data):
        train, recipe, rows = make(name)
        plain = [pc.fit(train, each, progress=False) for each in (pc.EALS(), pc.ImplicitALS())]
        whole, *partial_blends = blends(train, recipe, names if make is not in_no_order else [])
        for protocol, (judge, rules) in rows.items():
            scores = [judge(model) for model in (*plain, whole)]
            cells = [
                f"{max(map(judge, rules)):.3f}" if rules else "",
                *map("{:.4f}".format, scores),
            ]
            cells += [
                f"{scores[-1] / judge(each) - 1:+z.0%}" if each else "" for each in partial_blends
            ]
            print("|", " | ".join([protocol, name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
