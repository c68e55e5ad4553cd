"""The flags for a list's rules."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from penchant.cli.model_options import note_unknown_items, rule_option
from penchant.cli.terminal import note
from penchant.errors import SettingsError

if TYPE_CHECKING:
    from penchant.data.catalogue import Catalogue
    from penchant.model.conditions import Condition
    from penchant.model.rules import Rules
    from penchant.model.state import ModelState


@dataclass(frozen=True)
class RuleOptions:
    exclude: Annotated[
        list[str] | None, rule_option("--exclude", "ITEM", "Never list this item; repeat for more.")
    ] = None
    exclude_from: Annotated[
        Path | None,
        rule_option("--exclude-from", "FILE", "Never list these items, one on each line."),
    ] = None
    candidate: Annotated[
        list[str] | None,
        rule_option("--candidate", "ITEM", "List only such items; repeat for more."),
    ] = None
    candidates_from: Annotated[
        Path | None,
        rule_option("--candidates-from", "FILE", "List only these items, one on each line."),
    ] = None
    where: Annotated[
        list[str] | None,
        rule_option(
            "--where",
            "CONDITION",
            "As in in_stock=true, 'price<20' or 'brand=a|b'; repeat for more.",
        ),
    ] = None
    min_users: Annotated[
        int | None,
        rule_option("--min-users", "N", "List only items with at least this many users.", min=0),
    ] = None
    boost: Annotated[
        list[str] | None,
        rule_option("--boost", "CONDITION FACTOR", "Divide such items' ranks, as in brand=own 3."),
    ] = None
    max_per: Annotated[
        list[str] | None,
        rule_option("--max-per", "NAME=N", "The most places for one value, as in brand=2."),
    ] = None
    pin: Annotated[
        list[str] | None, rule_option("--pin", "ITEM", "List this item first; repeat for more.")
    ] = None

    @property
    def files(self) -> list[Path | None]:
        return [self.exclude_from, self.candidates_from]

    def rules(
        self, state: "ModelState", *, exclude_seen: bool = True, only_seen: bool = False
    ) -> "Rules":
        from penchant.model.clauses import where_of
        from penchant.model.rules import Rules

        catalogue = state.item_table.catalogue
        rules = Rules(
            exclude_seen,
            only_seen=only_seen,
            exclude=_items(state, self.exclude, self.exclude_from, "items to exclude"),
            candidates=_items(state, self.candidate, self.candidates_from, "candidates"),
            where=where_of(self.where, catalogue) if self.where else None,
            min_users=self.min_users,
            boost=[_boost(text, catalogue) for text in self.boost or ()],
            max_per=_caps(self.max_per or []),
            pin=_items(state, self.pin, None, "pinned items"),
        )
        for condition in filter(None, [rules.where, *(each.condition for each in rules.boosts)]):
            _note_unknown_values(condition, catalogue)
        return rules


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


def _boost(text: str, catalogue: "Catalogue") -> tuple[dict[str, Any], float]:
    from penchant.model.clauses import where_of

    condition, _, factor = text.rpartition(" ")
    try:
        number = float(factor)
    except ValueError:
        raise SettingsError(
            f"--boost takes a condition and a factor, as in --boost brand=own 3; got {text!r:.80}."
        ) from None
    return where_of([condition], catalogue), number


def _caps(texts: list[str]) -> dict[str, Any]:
    if not texts:
        return {}
    from penchant.cli.data_options import assignments

    given = assignments(texts, "--max-per", "brand=2")
    # What stays text is refused by the rules.
    return {name: int(n) if n.isdecimal() and len(n) < 19 else n for name, n in given.items()}


def _note_unknown_values(condition: "Condition", catalogue: "Catalogue") -> None:
    """A value that no item has just matches nothing, which should not hide a typo."""
    from penchant.data.attribute_cells import category_text
    from penchant.data.catalogue import CategoriesColumn, CodedColumn
    from penchant.model.conditions import Group

    if isinstance(condition, Group):
        for part in condition.parts:
            _note_unknown_values(part, catalogue)
        return
    name, operator, values = condition
    column = catalogue.columns.get(name)
    if isinstance(column, CodedColumn | CategoriesColumn) and operator in ("$in", "$nin"):
        texts = (category_text(each, column.kind) for each in values if isinstance(each, str))
        if unknown := [text for text in texts if text not in column.vocabulary.codes]:
            wanted = unknown[0].casefold()
            near = next((e for e in column.vocabulary.entries if e.casefold() == wanted), None)
            hint = " Put | between values." if "," in wanted else ""
            hint = hint if near is None else f" Did you mean {near!r:.80}?"
            note(f"No item has the {name} {unknown[0]!r:.80}.{hint}")
