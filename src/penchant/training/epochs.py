"""The one epoch loop: progress, callbacks, early stopping and the check for divergence."""

import math
import time
from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Protocol

from penchant.errors import DivergedError, SettingsError
from penchant.progress import progress_bar


@dataclass(frozen=True)
class Epoch:
    """What `on_epoch` is told. `epoch` counts from 1, and `seconds` is this epoch's own time."""

    epoch: int
    loss: float
    seconds: float


class EpochRunner(Protocol):
    divergence_remedy: str

    def run_epoch(self, epoch: int, *, final: bool) -> float:
        """Train and return the loss. After a `final` epoch the parameters are fit to serve."""


def check_callback(on_epoch: object) -> None:
    if on_epoch is not None and not callable(on_epoch):
        raise SettingsError(f"on_epoch must be a function of one argument; got {on_epoch!r:.80}.")


def run_epochs(
    trainer: EpochRunner,
    epochs: int,
    *,
    on_epoch: Callable[[Epoch], object] | None = None,
    progress: bool | None = None,
    stops: Container[int] = (),
    go_on: Callable[[list[float]], bool] = lambda losses: True,
) -> list[float]:
    """Train for `epochs`, or until `go_on(losses)` says no, and return the losses.

    The parameters are fit to serve after the last epoch, and after each one in `stops`.
    """
    losses: list[float] = []
    with progress_bar("Training", epochs, progress) as advance:
        for epoch in range(1, epochs + 1):
            started = time.perf_counter()
            loss = float(trainer.run_epoch(epoch, final=epoch == epochs or epoch in stops))
            seconds = time.perf_counter() - started
            if not math.isfinite(loss):
                raise DivergedError(
                    f"Training diverged in epoch {epoch}: the loss is no longer finite. "
                    + trainer.divergence_remedy
                )
            losses.append(loss)
            advance(f"loss {loss:.6g}")
            if on_epoch is not None:
                on_epoch(Epoch(epoch, loss, seconds))
            if not go_on(losses):
                break
    return losses
