"""Alternating least squares, over any back end that can run a half-epoch."""

from typing import Protocol

from penchant.kernels.problems import ITEMS, TIGHT, USERS, Effort

_PLAIN = Effort(steps=2, tolerance=1e-4, relaxation=1.0)
# Once under way, each side keeps moving the way it just did. Overshooting by half anticipates
# that, and reaches a given loss in about half the epochs.
_OVERSHOOTING = _PLAIN._replace(relaxation=1.5)


class HalfEpochs(Protocol):
    def half_epoch(self, side: int, solver: str, effort: Effort) -> tuple[float, float]:
        """Improve one side's rows. Returns their summed objective, and the penalty within it.

        For "cg", both tables are first rotated onto the eigenvectors of the other side's Gram
        matrix. Only "cg" heeds `effort`.
        """


class Alternation:
    """An epoch solves the items and then the users."""

    divergence_remedy = "Raise regularization, or lower alpha or the weights."

    def __init__(self, backend: HalfEpochs, solver: str, *, warm_start: bool = False) -> None:
        self.backend = backend
        self.solver = solver
        self.warm_start = warm_start

    def run_epoch(self, epoch: int, *, final: bool) -> float:
        effort = _PLAIN if epoch == 1 else _OVERSHOOTING
        if self.warm_start and epoch == 1:
            # Otherwise trained items would be pulled toward the noise in new users' rows.
            self.backend.half_epoch(USERS, self.solver, effort)
        _, item_penalty = self.backend.half_epoch(ITEMS, self.solver, effort)
        # Explanations add up only when each user's row solves its problem.
        tighten = final and self.solver != "exact"
        solver, effort = ("cg", TIGHT) if tighten else (self.solver, effort)
        # The users' objectives hold every term of the loss but the items' penalty.
        loss, _ = self.backend.half_epoch(USERS, solver, effort)
        return max(loss + item_penalty, 0.0)
