"""The command lines that `penchant evaluate` advises, with the flags that it was given."""

import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_type_hints

from penchant.cli.data_options import EventOptions, SideTables
from penchant.cli.recipe_options import Settings, flag_of, given_settings
from penchant.cli.scoring_options import ScoringOptions
from penchant.model.recipe import specs_of, traits_of

if TYPE_CHECKING:
    from penchant.evaluation.comparison.contenders import Contender


@dataclass(frozen=True)
class NextCommands:
    """Each runs, in a POSIX shell, from the folder that `evaluate` ran in."""

    files: Sequence[Path]
    events: EventOptions
    tables: SideTables
    settings: Settings
    recipe_files: Sequence[Path]
    scoring: ScoringOptions

    def fit(self, model: "Contender") -> str:
        return _line("fit", *self._data_and_model(model), "-o", _model_file(model))

    def tune(self, model: "Contender", metric: str) -> str:
        scoring = ["--metric", metric, *_flags(self.scoring, but=["metric"])]
        output = Path(f"{Path(model.name).stem}-tuned.json")
        return _line("tune", *self._data_and_model(model), *scoring, "-o", output)

    def trending(self, model: "Contender", days: float) -> str:
        return _line("trending", _model_file(model), "--days", days)

    def _data_and_model(self, model: "Contender") -> Iterator[Any]:
        """Without the tables and settings that only other models take."""
        assert model.recipe is not None
        specs = specs_of(type(model.recipe))
        unused = ["exposure", "exposure_column"] * (not traits_of(model.recipe).uses_exposure)
        if not traits_of(model.recipe).uses_missing_weights:
            unused += ["user_missing_weights", "item_missing_weights"]
        unused += ["attributes", "attribute_column"] * ("attributes" not in specs)
        unused += ["history_log"] * ("history" not in specs)
        yield from (*self.files, *_flags(self.events), *_flags(self.tables, but=unused))
        yield "--recipe" if model.name in map(str, self.recipe_files) else "--model"
        yield model.name
        for name, value in given_settings(self.settings).items():
            if name in specs:
                yield flag_of("no_" * (value is False) + name)
                yield from () if isinstance(value, bool) else (value,)


def _model_file(model: "Contender") -> Path:
    return Path(f"{Path(model.name).stem}.penchant")


def _flags(options: Any, but: Iterable[str] = ()) -> Iterator[Any]:
    """The words that would make this group of options again."""
    hints = get_type_hints(type(options), include_extras=True)
    for field in fields(options):
        value = getattr(options, field.name)
        if value != field.default and field.name not in but:
            flag = hints[field.name].__metadata__[0].default  # where Typer keeps the first name
            for each in value if isinstance(value, list) else [value]:
                yield from (flag,) if each is True else (flag, each)


def _line(*words: Any) -> str:
    return " ".join(map(_quoted, ("penchant", *words)))


def _quoted(word: Any) -> str:
    text = str(word)
    if isinstance(word, Path) and text.startswith("-"):
        text = f"./{text}"
    if text.isprintable():
        return shlex.quote(text)
    # A tab or a control code would not survive being shown and copied.
    plain = (chr(b) if chr(b).isalnum() and b < 128 else f"\\x{b:02x}" for b in os.fsencode(text))
    return f"$'{''.join(plain)}'"
