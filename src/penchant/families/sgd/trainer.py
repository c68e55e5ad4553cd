"""The trainer of `ExplicitSGD`."""

import math

import numpy as np

from penchant.data.ids import IdIndex
from penchant.data.pairs import key_counts
from penchant.families.ratings.filing import split_keys
from penchant.families.ratings.gathering import rated_only
from penchant.families.sgd.blocks import Blocks
from penchant.families.sgd.feature_terms import FeatureTerms
from penchant.families.sgd.recipe import (
    TERMS,
    ExplicitSGD,
    penalty_of,
    rate_at,
    shares_kept,
    start_deviation,
)
from penchant.families.sgd.scorer import SgdScorer, item_columns
from penchant.families.sgd.time_terms import Counted, TimeTerms
from penchant.kernels.arrays import LANES, aligned_zeros, padded, read_only, width_token
from penchant.kernels.descent import BATCH, Core, Ratings, Steps, counted_squares, descend
from penchant.kernels.problems import ITEMS, USERS, constant
from penchant.kernels.starting import start_rows
from penchant.model.content import Content
from penchant.model.state import ModelState
from penchant.model.weighting import calibrate, rule_of, terms_of
from penchant.parallel import Workers, spans
from penchant.training.trainer import check_start
from penchant.training.training_set import TrainingSet

_LONGEST_STEP = 0.2  # the most that weight of a rating, or of a batch, may make of the rate
_CURVATURE = 0.5  # of a rating along a user's vector, as a share of the mean |q_i|^2
_RUNAWAY = 1e4  # times the loss of predicting nothing: still finite, and past saving
_CHUNK_FLOATS = 2**21  # of a table, for one task


class SgdTrainer:
    def __init__(
        self,
        data: TrainingSet,
        recipe: ExplicitSGD,
        start: ModelState | None,
        workers: Workers,
        device: str,
    ) -> None:
        check_start(start, recipe, "an ExplicitSGD")
        self.recipe, self.workers = recipe, workers
        self.divergence_remedy = "Lower learning_rate" + (
            "." if recipe.biases else ", or switch biases on, which centres the ratings."
        )
        self.calibration = calibrate(data.history.pairs, recipe, data.newest, workers)
        rated = rated_only(data.history, recipe)
        weights, targets = terms_of(rated.pairs, rule_of(recipe, self.calibration), workers)
        user_counts = np.diff(rated.offsets).astype(np.float64)
        item_counts = key_counts(rated.pairs.items, len(data.items))
        self.user_weights: np.ndarray = user_counts
        if weights.min() == weights.max():
            weights = constant(weights[0])
        else:
            self.user_weights = np.bincount(rated.user_rows(), weights, len(user_counts))
        mean = (self.calibration.mean - self.calibration.centre) / self.calibration.scale
        self.blank_loss = len(targets) * (1 + mean**2)
        # Vectors that must also carry the mean are longer, and overshoot sooner.
        self.longest_step = _LONGEST_STEP / math.hypot(1, mean)

        self.core = Core(
            self._starting_rows(USERS, data.users, user_counts),
            self._starting_rows(ITEMS, data.items, item_counts),
            aligned_zeros(len(data.users)),
            aligned_zeros(len(data.items)),
        )
        counts = [user_counts, item_counts.astype(np.float64)] * 2
        self.counted: Counted = dict(
            zip(Core._fields, zip(self.core, counts, strict=True), strict=True)
        )
        self.content = Content.of(data.item_table.catalogue)
        self.features = self.time = None
        if recipe.history or recipe.attributes:
            self.features = FeatureTerms(data, rated, recipe, start, workers)
        if recipe.temporal or recipe.day_factors:
            self.time = TimeTerms(rated, len(data.items), recipe)
            self.counted |= self.time.counted
        if start is not None:
            self._copy_from(start, data)

        unused = np.zeros(1, np.int32)
        visits = self.time.rating_visits if self.time else unused
        by_user = Ratings(unused, read_only(rated.pairs.items), targets, weights, visits)
        self.blocks = Blocks(rated.offsets, by_user, item_counts, padded(recipe.factors), workers)

    def run_epoch(self, epoch: int, *, final: bool) -> float:
        """Train an epoch. The loss takes errors as they were met, and penalties as they end."""
        rate = rate_at(self.recipe, epoch)
        shifts = np.random.default_rng([self.recipe.seed, epoch]).permutation(self.blocks.groups)
        loss = self._descend(rate, shifts.tolist())
        squares = self._squares()
        loss += sum(penalty_of(self.recipe, term) * square for term, square in squares.items())
        if self.features is not None:
            curvature = _CURVATURE * squares["item_factors"] / len(self.blocks.ratings.items)
            loss += self.features.step(rate, curvature * self.user_weights)
        size = loss / max(self.recipe.regularization, 1) + sum(squares.values())
        return loss if size < _RUNAWAY * self.blank_loss else math.inf

    def scorer(self, *, copy: bool) -> SgdScorer:
        """Make a scorer of the parameters. With `copy`, further epochs leave it alone."""
        users, items, user_biases, item_biases = self.core
        factors, warm = self.recipe.factors, self.counted["user_factors"][1] > 0
        item_vectors = aligned_zeros(len(items), padded(item_columns(self.recipe)))

        def fill(rows: slice) -> None:
            item_vectors[rows, :factors] = items[rows, :factors]
            item_vectors[rows, factors] = item_biases[rows]

        self.workers.map(fill, _chunks(items))
        scorer = SgdScorer(
            self.recipe,
            self.calibration,
            users + self.features.sums if self.features else users.copy() if copy else users,
            user_biases.copy(),
            warm,
            np.arange(1, len(users) + 1, dtype=np.int32),
            item_vectors,
            np.arange(1, len(items) + 1, dtype=np.int32) * self.recipe.history,
        )
        if self.features is not None:
            scorer.features = self.features.trained()
            # An item that no rater touched has no vector, and says nothing about its viewers.
            tags, rows = split_keys(self.features.log_keys)
            warm[tags[np.count_nonzero(scorer.features.vectors, axis=1)[rows] > 0] - 1] = True
        if self.time is not None:
            self.time.add_to(scorer)
        if self.content is not None:
            scorer.lean_on(self.content, self.counted["item_factors"][1], self.workers)
        return scorer

    def _descend(self, rate: float, shifts: list[int]) -> float:
        features, time = self.features, self.time
        arguments = (
            self.blocks.ratings,
            self.core,
            features and (features.sums, features.gradients),
            time and time.temporal,
            time and time.day_factors,
            Steps(*(self._step(term, rate) for term in Steps._fields)),
            np.float32(max(self.longest_step / rate, 1)),
            np.float32(max(TERMS["drift_biases"].rate, TERMS["drift_factors"].rate)),
            width_token(padded(self.recipe.factors)),
            _piece(padded(self.recipe.factors)),
        )
        return self.blocks.sweep(
            shifts, lambda *block: descend(*block, np.empty(2 * BATCH, np.float32), *arguments)
        )

    def _step(self, term: str, rate: float) -> tuple[np.float32, np.float32]:
        off = term in ("user_biases", "item_biases") and not self.recipe.biases
        rate *= 0 if off else TERMS[term].rate
        rate = min(rate, 1 / penalty_of(self.recipe, term))
        return np.float32(rate), np.float32(rate * penalty_of(self.recipe, term))

    def _squares(self) -> dict[str, float]:
        """Each term's squared size, summed over the ratings that use it."""
        tables = {
            term: (table.reshape(len(counts), -1), counts)
            for term, (table, counts) in self.counted.items()
        }
        tasks = [(term, rows) for term, (table, _) in tables.items() for rows in _chunks(table)]
        parts = self.workers.map(
            lambda task: counted_squares(*(array[task[1]] for array in tables[task[0]])), tasks
        )
        squares = dict.fromkeys(tables, 0.0)
        for (term, _), part in zip(tasks, parts, strict=True):
            squares[term] += part
        return squares

    def _starting_rows(self, side: int, ids: IdIndex, counts: np.ndarray) -> np.ndarray:
        recipe, hashes = self.recipe, ids.hashes()
        table = aligned_zeros(len(ids), padded(recipe.factors))
        settings = (recipe.factors, start_deviation(recipe), recipe.seed, side)
        self.workers.map(lambda r: start_rows(table[r], *settings, hashes[r]), _chunks(table))
        table[counts == 0] = 0
        return table

    def _copy_from(self, start: ModelState, data: TrainingSet) -> None:
        """Copy a trained model's rows into the starting ones, matched by id.

        Rows that were cold keep their random start: from zero, a new block could never move.
        """
        trained, core, factors = start.scorer, self.core, self.recipe.factors
        assert isinstance(trained, SgdScorer)
        users, items = start.users.rows(data.users.values), start.items.rows(data.items.values)
        users = _learned(users, trained.user_vectors[:, :factors], self.counted["user_factors"][1])
        items = _learned(items, trained.item_vectors[:, :factors], self.counted["item_factors"][1])
        kept, biases_kept = shares_kept(self.recipe, trained.recipe)
        whole = None if self.recipe.biases else _mean_direction(trained.item_vectors[:, :factors])
        rows = np.flatnonzero(users >= 0)
        core.user_factors[rows] *= 1 - kept
        core.user_factors[rows, :factors] += _shrunk(
            trained.user_vectors[users[rows], :factors], kept, whole
        )
        core.user_biases[rows] = biases_kept * trained.user_biases[users[rows]]
        if self.features is not None and trained.features is not None:
            self.features.copy_from(trained.features, kept)
            core.user_factors[rows] -= self.features.sums[rows]
        rows = np.flatnonzero(items >= 0)
        core.item_factors[rows] *= 1 - kept
        core.item_factors[rows, :factors] += _shrunk(
            trained.item_vectors[items[rows], :factors], kept, whole
        )
        core.item_biases[rows] = biases_kept * trained.item_vectors[items[rows], factors]
        if self.time is not None:
            self.time.copy_from(trained, users, items, biases_kept)
        if whole is not None:  # new rows start at the mean, as a bias of zero would put them
            for term, sources, vectors in (
                ("user_factors", users, trained.user_vectors),
                ("item_factors", items, trained.item_vectors),
            ):
                table, counts = self.counted[term]
                usual = vectors[:, :factors].mean(axis=0, dtype=np.float64) @ whole
                table[(sources < 0) & (counts > 0), :factors] += usual * whole


def _mean_direction(vectors: np.ndarray) -> np.ndarray:
    """Find the direction of the mean vector.

    With no biases, this one carries the mean rating, which a few epochs could not relearn.
    """
    total = vectors.sum(axis=0, dtype=np.float64)
    return (total / (np.linalg.norm(total) or 1)).astype(np.float32)


def _shrunk(vectors: np.ndarray, kept: float, whole: np.ndarray | None) -> np.ndarray:
    """`vectors` times `kept`, but for their part along the unit vector `whole`."""
    if whole is None:
        return kept * vectors
    # Not a matrix product, whose sums would depend on the number of threads.
    return kept * vectors + np.outer((1 - kept) * np.einsum("rk,k->r", vectors, whole), whole)


def _learned(sources: np.ndarray, trained: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`sources`, with -1 for the rows that were cold or have no ratings now."""
    return np.where(np.append(trained.any(axis=1), False)[sources] & (counts > 0), sources, -1)


def _chunks(table: np.ndarray) -> list[slice]:
    return [slice(*span) for span in spans(len(table), _CHUNK_FLOATS // table.shape[1])]


def _piece(width: int) -> tuple[int, ...]:
    """The largest even part of a row that the kernel can hold in registers."""
    return width_token(max(size for size in range(LANES, 97, LANES) if width % size == 0))
