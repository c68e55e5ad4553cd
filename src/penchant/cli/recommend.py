"""`penchant recommend`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import numpy as np
from typer import Argument, Option

import penchant as pc
from penchant.cli.data_options import assignments
from penchant.cli.model_options import (
    Filters,
    IncludeSeen,
    Length,
    ModelFile,
    Unknown,
    load_model,
    note_unknown_items,
)
from penchant.cli.output import Output, list_columns
from penchant.cli.parsing import options_under
from penchant.cli.recipe_options import Device, Threads
from penchant.cli.terminal import Chunk, counted, note
from penchant.errors import SettingsError
from penchant.model.recipe import traits_of

if TYPE_CHECKING:
    from penchant.model.listing import Lister
    from penchant.model.state import ModelState

_visitor = options_under("A visitor the model has not seen")


@dataclass(frozen=True)
class Visitor:
    history: Annotated[bool, _visitor("--history", None, "The ids are the visitor's items.")] = (
        False
    )
    values: Annotated[
        str | None,
        _visitor("--values", "X,...", "A rating or count for each of those items, as in 5,3,4."),
    ] = None
    attribute: Annotated[
        list[str] | None,
        _visitor("--attribute", "NAME=VALUE", "One of the visitor's attributes; repeat for more."),
    ] = None


def recommend(
    model_file: ModelFile,
    visitor: Visitor,
    filters: Filters,
    output: Output,
    ids: Annotated[
        list[str] | None, Argument(metavar="USER", help="Users; or items, with --history.")
    ] = None,
    everyone: Annotated[bool, Option("--all", help="A list for every user.")] = False,
    n: Length = 10,
    include_seen: IncludeSeen = False,
    time: Annotated[
        str | None,
        Option("--time", metavar="TIME", help="For timesvdpp: the moment, as in 2024-06-30."),
    ] = None,
    unknown: Unknown = "fallback",
    threads: Threads = None,
    device: Device = "cpu",
) -> None:
    """List the best items for users, or for a visitor.

    \b
      penchant recommend shop.penchant 1001 1002
      penchant recommend shop.penchant --all -o lists.parquet
      penchant recommend shop.penchant --history TEA-01 TEA-03
    """
    ids = ids or []
    _check_audience(ids, everyone, visitor)
    output.keep(model_file, *filters.files)

    from penchant.model.listing import Lister

    model, state = load_model(model_file)
    rules = filters.rules(state, exclude_seen=not include_seen)
    lister = Lister(state, n, rules, time=time, unknown=unknown, device=device)
    if time is not None and not traits_of(model.recipe).uses_time:
        note("This model's lists do not change over time, so --time has no effect.")

    if visitor.history or visitor.attribute:
        note_unknown_items(state, ids, "items in the history")
        found = _for_visitor(lister, ids, visitor)
        output.write([list_columns(found, labelled=bool(state.item_table.labels), source=True)])
        if not found.items:
            note("No item passes the filters for this visitor.")
        elif found.source == "popular":
            note("The model has nothing to go on for this visitor, who got the popular items.")
        return
    tally = _Tally()
    output.write(tally.watch(lister.column_chunks(None if everyone else ids, threads)))
    tally.report(len(state.users) if everyone else len(ids))


def _check_audience(ids: list[str], everyone: bool, visitor: Visitor) -> None:
    users = bool(ids) and not visitor.history
    if users + everyone + bool(visitor.history or visitor.attribute) != 1:
        raise SettingsError(
            "Say whom to recommend for, in one way: user ids, --all, or a visitor's "
            "--history ITEM ... and --attribute NAME=VALUE."
        )
    if visitor.history and not ids:
        raise SettingsError("--history needs the visitor's items, as in --history A17 B42.")
    if visitor.values is not None and not visitor.history:
        raise SettingsError("--values goes with --history. Add that, or leave --values out.")


def _for_visitor(lister: "Lister", items: list[str], visitor: Visitor) -> "pc.Recommendations":
    traits = traits_of(lister.state.scorer.recipe)
    values = None if visitor.values is None else visitor.values.split(",")
    if values is not None and len(values) != len(items):
        raise SettingsError(
            f"--history has {counted(len(items), 'item')} and --values has "
            f"{counted(len(values), 'number')}. Give one for each item, as in --values 5,3,4."
        )
    needs_ratings = traits.predicts_ratings and not traits.uses_browsing
    if items and values is None and needs_ratings:
        raise SettingsError(
            "This model predicts ratings. Give the visitor's, one for each item: --values 5,3,4."
        )
    if visitor.attribute and not traits.uses_attributes:
        raise SettingsError(
            "This model has no attributes. Leave --attribute out, or fit with --attributes FILE."
        )
    attributes = assignments(visitor.attribute or [], "--attribute", "age=25")
    if attributes:
        _note_unused_values(lister.state, attributes)
    return lister.for_visitor(items, values, attributes)


def _note_unused_values(state: "ModelState", attributes: dict[str, str]) -> None:
    """The model passes over a value that it has not learned, which should not hide a typo."""
    from penchant.data.pairs import NO_PAIRS
    from penchant.model.scorer import Asker, Occasion
    from penchant.model.visitors import visitor_attributes

    for name, value in visitor_attributes(state, attributes).items():
        if state.scorer.fold_in(Asker(-1, NO_PAIRS, {name: value}), Occasion()) is None:
            known = Counter(each[name] for each in state.attributes.values() if name in each)
            common = ", ".join(f"{each!r:.80}" for each, _ in known.most_common(5))
            note(f"No user has the {name} {value!r:.80}, so it is ignored. Most common: {common}.")


class _Tally:
    """Counts the lists that go by, to say afterwards who got the fallback or nothing."""

    def __init__(self) -> None:
        self.lists = self.popular = 0
        self.examples: list[object] = []
        self.finished = False  # a closed pipe stops the lists early

    def watch(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        for chunk in chunks:
            firsts = np.flatnonzero(chunk["rank"] == 1)
            cold = chunk["user"][firsts[chunk["source"][firsts] == "popular"]]
            self.lists += len(firsts)
            self.popular += len(cold)
            self.examples = [*self.examples, *cold[:3].tolist()][:3]
            yield chunk
        self.finished = True

    def report(self, asked: int) -> None:
        if self.popular:
            shown = ", ".join(f"{str(user)!r:.80}" for user in self.examples)
            who = f"user {shown}"
            if self.popular > 1:
                who = f"{self.popular:,} users ({shown}{', ...' * (self.popular > 3)})"
            note(f"The model has nothing to go on for {who}, who got the popular items.")
        if self.finished and self.lists < asked:
            note(f"No item passes the filters for {counted(asked - self.lists, 'user')}.")
