"""Synthetic catalogues, and their features and ridge map as dense float64 arrays."""

import numpy as np

KINDS = {"title": "text", "brand": "category", "tags": "categories", "look": "vector"}


def random_catalogue(items, seed=0):
    """With an empty cell now and then, and nothing at all for the first item."""
    rng, items = np.random.default_rng(seed), list(items)
    makers = {
        "title": lambda: " ".join(f"w{each}" for each in rng.integers(25, size=4)),
        "brand": lambda: f"b{rng.integers(6)}",
        "tags": lambda: "|".join(f"t{each}" for each in rng.integers(9, size=2)),
        "look": lambda: (3 * rng.normal(size=4)).round(3).tolist(),
    }
    columns = {
        name: [make() if place and rng.random() < 0.8 else None for place in range(len(items))]
        for name, make in makers.items()
    }
    return {"item": items, **columns}


def unit(rows):
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)


def dense_features(catalogue):
    """[item, term], in the catalogue's order."""
    cells = zip(catalogue["title"], catalogue["brand"], catalogue["tags"], strict=True)
    sets = [set(" ".join(filter(None, each)).replace("|", " ").split()) for each in cells]
    has = np.array([[term in own for term in sorted(set().union(*sets))] for own in sets])
    words = unit(has * np.log((len(sets) + 1) / has.sum(axis=0)))
    looks = unit(np.array([each or [0] * 4 for each in catalogue["look"]], float))
    return unit(np.hstack([words, looks]))


def suggested(features, vectors, trained, ridge):
    """What a ridge regression on the `trained` items gives each item that has features."""
    described = features.any(axis=1)
    known, targets = features[trained & described], vectors[trained & described].astype(float)
    mean, matrix = targets.mean(axis=0), known.T @ known + ridge * np.eye(known.shape[1])
    table = np.linalg.solve(matrix, known.T @ (targets - mean))
    return described[:, None] * (mean + features @ table)
