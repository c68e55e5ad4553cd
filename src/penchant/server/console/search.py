"""Finding users and items by words of their ids and labels."""

import re
import time
import unicodedata
from typing import NamedTuple

import numpy as np

from penchant.data.ids import Key, key_of
from penchant.online.hosted import HostedModel
from penchant.online.state import LiveState

_WORD = re.compile(r"[^\W_]+")
_OVERLOOKED = re.compile("[\u0300-\u036f'\u2019]")  # accents and apostrophes
_BLOCK = 500  # ids read in one turn


class Match(NamedTuple):
    id: Key
    label: str | None
    pairs: int
    is_exact: bool  # the text is its id


def pair_counts(state: LiveState, side: str) -> np.ndarray:
    """The items of each "user", or the users of each "item", as every panel counts them."""
    if side == "user":
        return state.history.by_user.lists.heads["length"]
    return state.user_counts


def search(model: HostedModel, side: str, text: str, limit: int) -> tuple[list[Match], int]:
    """The best matches, and how many there are in all. Learning does not wait meanwhile.

    Every word must occur, in any order, case or accent. The closest come first, then the busiest.
    """
    text = text.strip()
    with model.reading() as state:
        index = state.users if side == "user" else state.items
        ids, exact = index.values.copy(), index.row(text) if text else -1
        counts = pair_counts(state, side).copy()
        labels = state.item_table.labels if side == "item" else {}
    distances = _distances(_plain(text), ids, labels)
    if exact >= 0:
        distances[exact] = -1
    rows = np.flatnonzero(np.isfinite(distances))
    best = rows[np.lexsort((-counts[rows], distances[rows]))[:limit]]
    return [
        Match(given, labels.get(key_of(given)), int(counts[row]), row == exact)
        for row, given in zip(best.tolist(), ids[best].tolist(), strict=True)
    ], len(rows)


def _distances(text: str, ids: np.ndarray, labels: dict[Key, str]) -> np.ndarray:
    """How far each id, with its label, is from the text. Infinite where a word is missing."""
    words = set(_WORD.findall(text) or text.split())
    if not words:
        return np.zeros(len(ids))
    distances = np.full(len(ids), np.inf)
    if ids.dtype != object and not labels and any(map(str.isalpha, text)):
        return distances
    for start in range(0, len(ids), _BLOCK):
        block = ids[start : start + _BLOCK].tolist()
        if labels:
            block = [f"{each} {labels.get(key_of(each), '')}" for each in block]
        names = dict(enumerate(map(_plain, map(str, block)), start))
        for word in words:
            names = {row: name for row, name in names.items() if word in name}
            if not names:
                break
        distances[list(names)] = [_distance(words, name) for name in names.values()]
        time.sleep(0)  # or other requests would wait 5 ms each time that they need the interpreter
    return distances


def _plain(text: str) -> str:
    if text.isascii():
        return text.lower().replace("'", "")
    return _OVERLOOKED.sub("", unicodedata.normalize("NFKD", text)).casefold()


def _distance(words: set[str], name: str) -> int:
    """Each word adds 0 if the name has it whole, 1 if it begins one of its words, or else 2."""
    spaced = f" {name if name.isalnum() else ' '.join(_WORD.findall(name))} "
    distance = 0
    for word in words:
        distance += (f" {word}" not in spaced) + (f" {word} " not in spaced)
    return distance
