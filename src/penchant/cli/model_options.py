"""The arguments of the commands that read a model."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

import penchant as pc
from penchant.cli.parsing import options_under
from penchant.cli.terminal import note, printable
from penchant.errors import UnknownIdError
from penchant.model.recipe import traits_of
from penchant.model.registry import PRESETS

if TYPE_CHECKING:
    from penchant.model.state import ModelState

_SUGGESTIONS = 5

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that `penchant fit` wrote.")]
Length = Annotated[int, Option("-n", metavar="N", min=1, help="The length of a list.")]
Unknown = Annotated[
    Literal["fallback", "error"],
    Option("--unknown", help="What to do about an id that the model knows nothing of."),
]
rule_option = options_under("Rules")
IncludeSeen = Annotated[
    bool, rule_option("--include-seen", None, "Also list the user's own items.")
]
OnlySeen = Annotated[
    bool, rule_option("--only-seen", None, "List only the user's own items, to buy again.")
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
_TIMED_MODELS = ", ".join(name for name, each in PRESETS.items() if traits_of(each).uses_time)
TIME_HELP = f"For {_TIMED_MODELS}: the moment to answer for, as in 2024-06-30T18:00."
Time = Annotated[str | None, Option("--time", metavar="TIME", help=TIME_HELP)]


def load_model(file: Path) -> tuple["pc.Model", "ModelState"]:
    from penchant.model.frozen import state_of

    model = pc.load(file)
    return model, state_of(model)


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
