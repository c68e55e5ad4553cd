"""The fitted model."""

import io
import os
from typing import Any

from penchant.errors import SettingsError
from penchant.model.reader import Reader
from penchant.model.state import ModelState
from penchant.model.storage import load_state, save_state
from penchant.pickling import model_from_pickle


class Model(Reader):
    """What `pc.fit` and `pc.load` return. It never changes, so threads can share it."""

    def __init__(self, state: ModelState) -> None:
        if not isinstance(state, ModelState):
            raise SettingsError("Model is not called directly. Use pc.fit(data) or pc.load(path).")
        super().__init__(state)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as the model file, which every later release can open."""
        save_state(self._state, content := io.BytesIO())
        return model_from_pickle, (content.getvalue(), False)


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model file. It holds arrays and JSON only, so loading runs no code from it."""
    return Model(load_state(path))


def state_of(model: object, name: str = "model") -> ModelState:
    """A frozen model's state, for the layers above. Callers must not change it."""
    if not isinstance(model, Model):
        raise SettingsError(
            f"{name} must be a Model, as pc.fit, pc.load and OnlineModel.snapshot return; "
            f"got {model!r:.80}."
        )
    return model._state
