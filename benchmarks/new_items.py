"""New items: recall from attributes alone, beside a tf-idf rule and a tuned LightFM.

PENCHANT_DATA=... python -m benchmarks.new_items [--no-lightfm] [--vectors FILE] [DATA ...]
"""

import argparse
from dataclasses import replace

import numpy as np
from scipy import sparse

import penchant as pc
from benchmarks.new_items_data import Task, unit_rows

DATA = ("citeulike", "online-retail", "amazon-beauty")
# Each changes one setting of the first. The number of epochs is picked with them.
LIGHTFM = (
    {"no_components": 64},
    {"no_components": 64, "item_alpha": 1e-5, "user_alpha": 1e-5},
    {"no_components": 128},
)
EPOCHS, MOST_EPOCHS = 5, 40  # between looks at the validation data, and in all


def by_tf_idf(task: Task) -> float:
    """The cosine of an item's terms to the sum of those of the user's items."""
    features = task.tf_idf()
    profiles = unit_rows(task.matrix(task.train, task.users) @ features)
    return task.recall(lambda users: (profiles[users] @ features[::5].T).toarray())


class LightFm:
    """WARP on the tf-idf features. Held-out items are never drawn as negatives."""

    def __init__(self, task: Task, settings: dict) -> None:
        from lightfm import LightFM

        self.task, self.model = task, LightFM(loss="warp", random_state=0, **settings)
        users, features = np.unique(task.train["user"]), task.tf_idf()
        trained = np.arange(features.shape[0]) % 5 > 0
        self._events = sparse.coo_matrix(task.matrix(task.train, users)[:, trained])
        self._features, self._new = features[trained], features[::5]
        self._listed = users.searchsorted(task.users)

    def recall_after(self, more_epochs: int) -> float:
        self.model.fit_partial(self._events, item_features=self._features, epochs=more_epochs)
        biases, items = self.model.get_item_representations(self._new)
        users = self.model.user_embeddings[self._listed]
        return self.task.recall(lambda part: users[part] @ items.T + biases)


def by_lightfm(task: Task) -> tuple[float, dict]:
    """Tuned on validation data. A setting trains until its recall gains less than 1%."""
    validation, tried = task.validation(), []
    for settings in LIGHTFM:
        model, best = LightFm(validation, settings), 0.0
        for epochs in range(EPOCHS, MOST_EPOCHS + 1, EPOCHS):
            tried.append((recall := model.recall_after(EPOCHS), epochs, settings))
            if recall < 1.01 * best:
                break
            best = recall
    _, epochs, settings = max(tried, key=lambda each: each[0])
    return LightFm(task, settings).recall_after(epochs), {**settings, "epochs": epochs}


def with_vectors(task: Task, file: str) -> dict[str, Task]:
    """`file` is an .npz archive with an array of ids, "item", and one of their "vector"s."""
    with np.load(file) as saved:
        vectors = dict(zip(saved["item"].tolist(), saved["vector"], strict=True))
    items = task.items.assign(embedding=[vectors.get(item) for item in task.items["item"]])
    kinds = {"embedding": "vector"}
    return {
        "vectors": replace(task, items=items[["item", "embedding"]], kinds=kinds),
        "words and vectors": replace(task, items=items, kinds=task.kinds | kinds),
    }


def our_cells(task: Task) -> list[str]:
    models = (pc.fit(task.data(), each, progress=False) for each in (pc.ImplicitALS(), pc.Blend()))
    return [f"{task.recall_of(model):.4f}" for model in models]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", default=DATA, help="only these data sets")
    parser.add_argument("--no-lightfm", action="store_true", help="skip its slow tuning")
    parser.add_argument("--vectors", help="embeddings of the one data set's items, to try too")
    options = parser.parse_args()
    print("| Data | tf-idf rule | LightFM | `ImplicitALS()` | `Blend()` |\n" + "|---" * 5 + "|")
    for name in options.data:
        task = Task.of(name)
        peer = "" if options.no_lightfm else "{:.4f} {}".format(*by_lightfm(task))
        rows = [[name, f"{by_tf_idf(task):.4f}", peer, *our_cells(task)]]
        for kind, each in with_vectors(task, options.vectors).items() if options.vectors else ():
            rows.append([f"{name}, {kind}", "", "", *our_cells(each)])
        print("\n".join(f"| {' | '.join(row)} |" for row in rows), flush=True)


if __name__ == "__main__":
    main()
