"""The rules as the manual words them, applied to a whole ranking. It shares no code with them."""

import operator
from collections import Counter

ORDERINGS = {"$lt": operator.lt, "$lte": operator.le, "$gt": operator.gt, "$gte": operator.ge}


def values_in(cell):
    return [] if cell is None else cell if isinstance(cell, list) else [cell]


def meets(cells, where):
    return all(_holds(cells, key, wanted) for key, wanted in where.items())


def _holds(cells, key, wanted):
    if key in ("$and", "$or"):
        return (all if key == "$and" else any)(meets(cells, each) for each in wanted)
    if not isinstance(wanted, dict):
        wanted = {"$in" if isinstance(wanted, list) else "$eq": wanted}
    return all(_compares(values_in(cells.get(key)), *each) for each in wanted.items())


def _compares(own, sign, wanted):
    if sign in ORDERINGS:
        return any(ORDERINGS[sign](each, wanted) for each in own)
    shared = any(each in values_in(wanted) for each in own)
    return shared if sign in ("$eq", "$in") else not shared


def listed(ranking, n, catalogue, users, rules):
    """`ranking` holds (item, score), `catalogue` each item's cells and `users` their number."""
    ranking = [
        (item, score)
        for item, score in ranking
        if item not in rules.get("exclude", ())
        and item in rules.get("candidates", [item])
        and meets(catalogue.get(item, {}), rules.get("where", {}))
        and users[item] >= rules.get("min_users", 0)
    ]

    def boosted(entry):
        rank, (item, _) = entry
        factor = 1.0
        for where, each in rules.get("boost", ()):
            factor *= each if meets(catalogue.get(item, {}), where) else 1
        return rank / min(max(factor, 0.01), 100)

    scores = dict(pair for _, pair in sorted(enumerate(ranking, 1), key=boosted))
    caps = rules.get("max_per", {})
    pins = [item for item in dict.fromkeys(rules.get("pin", ())) if item in scores]
    chosen, places = [], Counter()
    for item in pins + [item for item in scores if item not in pins]:
        cells = catalogue.get(item, {})
        values = [(name, value) for name in caps for value in values_in(cells.get(name))]
        if item in pins or all(places[each] < caps[each[0]] for each in values):
            chosen.append((item, scores[item]))
            places.update(values)
    return chosen[:n]
