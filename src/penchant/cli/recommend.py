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
    IncludeSeen,
    Length,
    ModelFile,
    OnlySeen,
    Recent,
    Time,
    Unknown,
    load_model,
    note_unknown_items,
    note_unused_occasion,
)
from penchant.cli.output import Output, list_columns
from penchant.cli.parsing import options_under
from penchant.cli.recipe_options import Device, Threads
from penchant.cli.rule_options import RuleOptions
from penchant.cli.terminal import Chunk, counted, note
from penchant.cli.thin_lists import ThinLists
from penchant.errors import SettingsError
from penchant.model.recipe import traits_of

if TYPE_CHECKING:
    from penchant.model.listing import Lister
    from penchant.model.state import ModelState

_FALLBACKS = ("popular", "trending")  # the sources of a list that rests on nothing about its user
_visitor = options_under("A visitor the model has not seen")


@dataclass(frozen=True)
class Visitor:
    history: Annotated[
        bool, _visitor("--history", None, "The ids are the visitor's items, oldest first.")
    ] = False
    values: Annotated[
        str | None,
        _visitor("--values", "X,...", "A rating or count for each of those items, as in 5,3,4."),
    ] = None
    attribute: Annotated[
        list[str] | None,
        _visitor("--attribute", "NAME=VALUE", "One of the visitor's attributes; repeat for more."),
    ] = None

    @property
    def is_given(self) -> bool:
        return bool(self.history or self.attribute)


def recommend(
    model_file: ModelFile,
    visitor: Visitor,
    given: RuleOptions,
    output: Output,
    ids: Annotated[
        list[str] | None, Argument(metavar="USER", help="Users; or items, with --history.")
    ] = None,
    everyone: Annotated[bool, Option("--all", help="A list for every user.")] = False,
    n: Length = 10,
    recent: Recent = None,
    include_seen: IncludeSeen = False,
    only_seen: OnlySeen = False,
    time: Time = None,
    unknown: Unknown = "fallback",
    threads: Threads = None,
    device: Device = "cpu",
) -> None:
    """List the best items for users, or for a visitor.

    \b
      penchant recommend shop.penchant 1001 1002
      penchant recommend shop.penchant 1001 --recent TEA-07 --recent TEA-14
      penchant recommend shop.penchant --all -o lists.parquet
      penchant recommend shop.penchant --history TEA-01 TEA-03
    """
    ids = ids or []
    _check_audience(ids, everyone, visitor)
    if visitor.is_given and (recent or only_seen):
        raise SettingsError(
            f"{'--recent' if recent else '--only-seen'} goes with user ids or --all. "
            "Leave it out: all of a visitor's items go after --history, oldest first."
        )
    output.keep(model_file, *given.files)

    from penchant.model.listing import Lister

    _, state = load_model(model_file)
    rules = given.rules(state, exclude_seen=not include_seen, only_seen=only_seen)
    lister = Lister(state, n, rules, recent=recent, time=time, unknown=unknown, device=device)
    note_unused_occasion(state, recent, time)
    thin = ThinLists(state, given.min_users)

    if visitor.is_given:
        note_unknown_items(state, ids, "items in the history")
        found = _for_visitor(lister, ids, visitor)
        output.write([list_columns(found, labelled=bool(state.item_table.labels), source=True)])
        if not found.items:
            note("No item passes the filters for this visitor.")
        elif found.source in _FALLBACKS:
            _note_fallback("this visitor", found.source)
        thin.add(found.items)
        thin.report()
        return
    tally = _Tally()
    output.write(thin.watch(tally.watch(lister.column_chunks(None if everyone else ids, threads))))
    thin.report()
    tally.report(len(state.users) if everyone else len(ids), only_seen)


def _check_audience(ids: list[str], everyone: bool, visitor: Visitor) -> None:
    users = bool(ids) and not visitor.history
    if users + everyone + visitor.is_given != 1:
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


def _note_fallback(who: str, source: str) -> None:
    note(f"The model has nothing to go on for {who}, who got the {source} items.")


class _Tally:
    """Counts the lists that go by, to say afterwards who got the fallback or nothing."""

    def __init__(self) -> None:
        self.lists = self.cold = 0
        self.fallback = ""  # a model has only one
        self.examples: list[object] = []
        self.finished = False  # a closed pipe stops the lists early

    def watch(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        for chunk in chunks:
            firsts = np.flatnonzero(chunk["rank"] == 1)
            cold = firsts[np.isin(chunk["source"][firsts], _FALLBACKS)]
            self.lists += len(firsts)
            if len(cold):
                self.cold, self.fallback = self.cold + len(cold), chunk["source"][cold[0]]
                self.examples = [*self.examples, *chunk["user"][cold[:3]].tolist()][:3]
            yield chunk
        self.finished = True

    def report(self, asked: int, only_seen: bool) -> None:
        if self.cold and not only_seen:
            shown = ", ".join(f"{str(user)!r:.80}" for user in self.examples)
            who = f"user {shown}"
            if self.cold > 1:
                who = f"{self.cold:,} users ({shown}{', ...' * (self.cold > 3)})"
            _note_fallback(who, self.fallback)
        if self.finished and self.lists < asked:
            lack = "There is no seen item to list" if only_seen else "No item passes the filters"
            note(f"{lack} for {counted(asked - self.lists, 'user')}.")
