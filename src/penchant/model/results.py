"""What a model's read calls return."""

import html
from dataclasses import dataclass, field

from penchant.data.ids import Key, id_array

_SHOWN = 100  # rows of a list in a notebook


@dataclass(frozen=True)
class Recommendations:
    """A ranked list, best first. `labels` holds None for an item without one.

    `source` says what the list rests on: "model", "history", "attributes", "popular" or
    "trending".
    """

    items: list[Key]
    scores: list[float]
    labels: list[str | None]
    source: str

    _side = "item"  # what is listed; no field, so it is left out of comparisons and `asdict`

    @property
    def ids(self) -> list[Key]:
        """`items` by another name, for lists of users."""
        return self.items

    def __len__(self) -> int:
        return len(self.items)

    def columns(self) -> dict[str, list]:
        """The list as a dict of columns, each a plain list, for any dataframe library.

        They are rank, item (user, in a list of users), score and source, and label if any item has
        one. Unless every id is a 64-bit integer, all come as text.
        """
        are_integers = id_array(self.items).dtype != object
        columns: dict[str, list] = {
            "rank": list(range(1, len(self) + 1)),
            self._side: [each if are_integers else str(each) for each in self.items],
            "score": list(self.scores),
            "source": [self.source] * len(self),
        }
        if any(self.labels):
            columns["label"] = list(self.labels)
        return columns

    def _repr_html_(self) -> str:
        """How a notebook shows the list."""
        columns = {name: column[:_SHOWN] for name, column in self.columns().items()}
        columns["score"] = [f"{score:z.4f}" for score in columns["score"]]
        del columns["source"]
        lines = [_html_row("td", row) for row in zip(*columns.values(), strict=True)]
        caption = f"source: {self.source}"
        if len(self) > _SHOWN:
            caption += f"; the first {_SHOWN} of {len(self):,}"
        # The classes keep MathJax from reading a label between two dollar signs as a formula.
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<caption>{html.escape(caption)}</caption>"
            f"<thead>{_html_row('th', tuple(columns))}</thead>"
            f"<tbody>{''.join(lines)}</tbody></table>"
        )


def user_list(users: list[Key], scores: list[float]) -> Recommendations:
    found = Recommendations(users, scores, [None] * len(users), "model")
    object.__setattr__(found, "_side", "user")
    return found


def _html_row(tag: str, cells: tuple[object, ...]) -> str:
    texts = ("" if cell is None else html.escape(str(cell)) for cell in cells)
    return f"<tr>{''.join(f'<{tag}>{text}</{tag}>' for text in texts)}</tr>"


@dataclass(frozen=True)
class Explanation:
    """An unclipped score, split into amounts that add up to it.

    `items` pairs each past item with its amount, largest first. `terms` holds the rest:
    "biases", "history", "attributes", "time", "popularity", "trending" and "newness" where they
    apply, and always "remainder". `groups` splits the same score another way: for a `Blend`, into
    "popular", "trending", "taste", "recent", "together" and "repeat"; for other models, into
    "taste" and their other terms. With a catalogue there is also "content".

    `attributes` says what the item's own attributes add to the score, largest first. An entry is
    an attribute, a word or category of it (None for a vector), and the amount.
    """

    score: float
    items: list[tuple[Key, float]]
    terms: dict[str, float]
    groups: dict[str, float] = field(default_factory=dict)
    attributes: list[tuple[str, str | None, float]] = field(default_factory=list)
