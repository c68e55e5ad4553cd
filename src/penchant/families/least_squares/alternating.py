"""Alternating least squares, over any back end that can run a half-epoch."""

from typing import Protocol

from penchant.families.least_squares.recipes import LeastSquares
from penchant.families.least_squares.row_layout import RowLayout
from penchant.kernels.problems import ITEMS, TIGHT, USERS, Effort

_PLAIN = Effort(steps=2, tolerance=1e-4, relaxation=1.0)
# Once under way, each side keeps moving the way it just did. Overshooting by half anticipates
# that, and reaches a given loss in about half the epochs. Ratings with biases go without: there it
# also hurries the spare factors into fitting noise, and the predictions are worse.
_OVERSHOOTING = _PLAIN._replace(relaxation=1.5)


class HalfEpochs(Protocol):
    def half_epoch(
        self, side: int, solver: str, effort: Effort, growth: float = 1.0
    ) -> tuple[float, float]:
        """Improve one side's rows. Returns their summed objective, and the penalty within it.

        For "cg", both tables are first rotated onto the eigenvectors of the other side's Gram
        matrix, and the other side is multiplied by `growth` and this one divided by it. Only "cg"
        heeds `effort` and `growth`.
        """


class Alternation:
    """An epoch solves the items and then the users."""

    divergence_remedy = "Raise regularization, or lower alpha or the weights."

    def __init__(
        self, backend: HalfEpochs, recipe: LeastSquares, *, warm_start: bool = False
    ) -> None:
        self.backend = backend
        self.solver = recipe.solver
        self.warm_start = warm_start
        biases = RowLayout.of(recipe).biases
        self._balances = not biases  # a bias cannot be scaled
        self._user_growth = 1.0
        self._effort = _PLAIN if biases else _OVERSHOOTING

    def run_epoch(self, epoch: int, *, final: bool) -> float:
        effort = _PLAIN if epoch == 1 else self._effort
        if self.warm_start and epoch == 1:
            # Otherwise trained items would be pulled toward the noise in new users' rows.
            self.backend.half_epoch(USERS, self.solver, effort)
        _, item_penalty = self.backend.half_epoch(ITEMS, self.solver, effort, self._user_growth)
        # Explanations add up only when each user's row solves its problem.
        tighten = final and self.solver != "exact"
        solver, effort = ("cg", TIGHT) if tighten else (self.solver, effort)
        # The users' objectives hold every term of the loss but the items' penalty.
        loss, user_penalty = self.backend.half_epoch(USERS, solver, effort)
        if self._balances:
            self._user_growth = _balancing_growth(float(user_penalty), float(item_penalty))
        return max(loss + item_penalty, 0.0)


def _balancing_growth(user_penalty: float, item_penalty: float) -> float:
    """What to multiply users by, and divide items by, for the least penalty with the same scores.

    The two penalties are then equal, as at any minimum. Where weights are large, the solves alone
    take dozens of epochs to get there, and meanwhile the side with the short rows overfits.
    """
    return (item_penalty / user_penalty) ** 0.25 if min(user_penalty, item_penalty) > 0 else 1.0
