"""The arguments of the commands that read a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

import penchant as pc
from penchant.cli.parsing import options_under
from penchant.cli.terminal import note, printable
from penchant.errors import SettingsError, UnknownIdError
from penchant.model.recipe import traits_of
from penchant.model.registry import PRESETS

if TYPE_CHECKING:
    from penchant.model.rules import Rules
    from penchant.model.state import ModelState

_SUGGESTIONS = 5

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that `penchant fit` wrote.")]
Length = Annotated[int, Option("-n", metavar="N", min=1, help="The length of a list.")]
Unknown = Annotated[
    Literal["fallback", "error"],
    Option("--unknown", help="What to do about an id that the model knows nothing of."),
]
_filter = options_under("Filters")
IncludeSeen = Annotated[bool, _filter("--include-seen", None, "Also list the user's own items.")]
OnlySeen = Annotated[
    bool, _filter("--only-seen", None, "List only the user's own items, to buy again.")
]
AsIfSeenListed = Annotated[
    bool, Option("--include-seen", help="Score as for a list that may hold the user's own items.")
]
Recent = Annotated[
    list[str] | None,
    Option(
        "--recent",
        metavar="ITEM",
        help="An item just acted on, such as one in the cart; repeat for more, oldest first.",
    ),
]
_TIMED_MODELS = " and ".join(name for name, each in PRESETS.items() if traits_of(each).uses_time)
TIME_HELP = f"For {_TIMED_MODELS}: the moment to answer for, as in 2024-06-30T18:00."
Time = Annotated[str | None, Option("--time", metavar="TIME", help=TIME_HELP)]


def load_model(file: Path) -> tuple["pc.Model", "ModelState"]:
    from penchant.model.frozen import state_of

    model = pc.load(file)
    return model, state_of(model)


@dataclass(frozen=True)
class Filters:
    exclude: Annotated[
        list[str] | None, _filter("--exclude", "ITEM", "Never list this item; repeat for more.")
    ] = None
    exclude_from: Annotated[
        Path | None, _filter("--exclude-from", "FILE", "Never list these items, one on each line.")
    ] = None
    candidate: Annotated[
        list[str] | None, _filter("--candidate", "ITEM", "List only such items; repeat for more.")
    ] = None
    candidates_from: Annotated[
        Path | None,
        _filter("--candidates-from", "FILE", "List only these items, one on each line."),
    ] = None

    @property
    def files(self) -> list[Path | None]:
        return [self.exclude_from, self.candidates_from]

    def rules(
        self, state: "ModelState", *, exclude_seen: bool = True, only_seen: bool = False
    ) -> "Rules":
        from penchant.model.rules import Rules

        return Rules(
            exclude_seen,
            _items(state, self.exclude, self.exclude_from, "items to exclude"),
            _items(state, self.candidate, self.candidates_from, "candidates"),
            only_seen,
        )


def _items(
    state: "ModelState", typed: list[str] | None, file: Path | None, noun: str
) -> list[str] | None:
    if not typed and file is None:
        return None
    items = list(typed or ())
    if file is not None:
        from penchant.data.id_lists import read_item_list

        listed = read_item_list(file, state.items)
        # A table of several columns would otherwise pass as a list of unknown items.
        if listed and not len(state.item_table.rows_of(listed)):
            raise SettingsError(
                f"No line of {file} is an item of this model; the first is {listed[0]!r:.80}. "
                "Write one id on each line, or give a table with a column called item."
            )
        items += listed
    note_unknown_items(state, items, noun)
    return items


def note_unknown_items(state: "ModelState", items: Sequence[str], noun: str) -> None:
    """Unknown items are passed over, which should not hide a mistyped id."""
    unknown = [item for item, row in zip(items, state.items.rows(items), strict=True) if row < 0]
    if unknown:
        note(
            f"The model does not know {len(unknown):,} of the {len(items):,} {noun}: "
            f"{', '.join(f'{item!r:.80}' for item in unknown[:3])}{', ...' * (len(unknown) > 3)}"
        )


def note_unused_occasion(
    state: "ModelState", recent: list[str] | None, time: str | None, time_flag: str = "--time"
) -> None:
    """Say which of the recent items, and whether the time, the model will pass over."""
    note_unknown_items(state, recent or [], "recent items")
    if time is not None and not traits_of(state.scorer.recipe).uses_time:
        note(f"This model's lists do not change over time, so {time_flag} has no effect.")


def check_item(state: "ModelState", typed: str) -> None:
    """Refuse an unknown item with its near misses: a name, another case, lost leading zeros."""
    if state.items.row(typed) >= 0:
        return
    bare, words = typed.casefold().lstrip("0"), typed.casefold().split()
    near = [str(item) for item in state.items.values if str(item).casefold().lstrip("0") == bare]
    if words and not near:
        named = [
            (len(label), str(item))
            for item, label in state.item_table.labels.items()
            if all(word in label.casefold() for word in words) and state.items.row(item) >= 0
        ]
        near = [item for _, item in sorted(named)]
    if near:
        shown = "".join(f"\n  {printable(item_name(state, item))}" for item in near[:_SUGGESTIONS])
        more = f"\n  and {len(near) - _SUGGESTIONS:,} more" * (len(near) > _SUGGESTIONS)
        raise UnknownIdError(f"No item has the id {typed!r:.80}. Try one of these:{shown}{more}")


def item_name(state: "ModelState", item: str) -> str:
    """An item's id, with its label if it has one."""
    (label,) = state.item_table.labels_of([item])
    return item if label is None else f"{item} ({label})"
