"""The forms in which a model must keep the contract. Each takes (fit, data, recipe, a folder)."""

import pickle

import numpy as np

import penchant as pc


def fresh(fit, data, recipe, folder):
    return fit(data, recipe)


def reloaded(fit, data, recipe, folder):
    fit(data, recipe).save(folder / "form.penchant")
    return pc.load(folder / "form.penchant")


def online(fit, data, recipe, folder):
    """Fitted on most of the events. The rest, with a whole user and item, are learned online."""
    columns = data.columns()
    late = np.arange(len(data)) % 12 == 2
    if len(data) > 100:
        late |= (columns["user"] == data.user_ids[-1]) | (columns["item"] == data.item_ids[-1])
    live = pc.OnlineModel(fit(data.select(~late), recipe))
    live.update(data.select(late))
    return live


def snapshot(fit, data, recipe, folder):
    return pickle.loads(pickle.dumps(online(fit, data, recipe, folder).snapshot()))


def described(fit, data, recipe, folder):
    """With a catalogue, so that items with few events lean on their attributes."""
    items = sorted(data.item_ids.tolist())
    catalogue = {"item": items, "shelf": [f"s{place % 4}" for place in range(len(items))]}
    return snapshot(fit, data.with_items(catalogue, kinds={"shelf": "category"}), recipe, folder)


FORMS = {form.__name__: form for form in (fresh, reloaded, online, snapshot, described)}
