"""The sampler against posteriors that are known in closed form, worked out densely in float64."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from penchant.data.pairs import History, Pairs, offsets_of
from penchant.families.bayes.chain import Side
from penchant.families.bayes.directions import leading_directions
from penchant.families.bayes.layout import lay_out
from penchant.families.bayes.regression import FIRST_SCATTER, Group, Regression
from penchant.families.ratings.calendar import Calendar
from penchant.kernels.arrays import aligned_zeros, padded, width_token
from penchant.kernels.sampling import Cells, Given, solve_posteriors, solving_scratch
from penchant.parallel import Workers

MINUTE = 60 * 10**6
ALONE = Workers(1)


def covariance(rng, size):
    root = rng.standard_normal((size, size))
    return root @ root.T / size + 0.5 * np.eye(size)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    factors=st.sampled_from([1, 5, 16, 17, 32]),
    counts=st.lists(st.sampled_from([0, 1, 3, 64, 65, 200]), min_size=1, max_size=35),
    seed=st.integers(0, 99),
)
def test_the_kernel_gives_each_rows_mean_and_covariance(factors, counts, seed):
    rng, size, pairs, rows = np.random.default_rng(seed), factors + 1, sum(counts), len(counts)

    def numbers(*shape):
        return rng.standard_normal(shape, np.float32)

    others = aligned_zeros(50, padded(factors))
    others[:, :factors] = 0.4 * numbers(50, factors)
    columns, own, other = rng.integers(50, size=(3, pairs), dtype=np.int32)
    weights = rng.random(max(pairs, 1), np.float32) + 0.1
    cells = Cells(offsets_of(np.array(counts)), columns, weights, numbers(pairs), own, other)
    prior, blur = (np.float32(scale) * covariance(rng, size).astype("f4") for scale in (3, 0.01))
    held = Given(others, numbers(50), numbers(50), prior, np.float32(1.7), blur, numbers(3, size))
    pulls, roots = numbers(rows, size), []
    for unit in np.eye(size, dtype=np.float32):  # the draws are linear in the noise
        means, noises, variances = pulls.copy(), np.tile(unit, (rows, 1)), numbers(rows)
        scratch, width = solving_scratch(size, 3), width_token(padded(factors))
        solve_posteriors(0, cells, held, means, noises, variances, scratch, width)
        roots.append(noises)

    for row, root in enumerate(np.stack(roots, axis=2)):
        mine = slice(*cells.offsets[row : row + 2])
        z = np.column_stack([others[columns[mine], :factors], np.ones(counts[row])])
        w = 1.7 * weights[mine].astype(float)
        t = cells.targets[mine] - held.other_offsets[other[mine]] - held.own_offsets[own[mine]]
        expected = np.linalg.inv(prior + (z.T * w) @ z + w.sum() * blur)
        assert means[row] == pytest.approx(expected @ (pulls[row] + (w * t) @ z), abs=2e-4)
        assert np.abs(root @ root.T - expected).max() < 1e-5
        assert variances[row] == pytest.approx((held.probes @ expected * held.probes).sum(), 1e-3)


def test_sweeps_agree_with_the_joint_posterior_of_rows_prior_means_and_time_terms():
    """With the items and the precisions held, all the rest is one Gaussian."""
    rng, users, items, size, tau, spread = np.random.default_rng(0), 4, 6, 3, 2.0, 0.3
    owners, columns = np.nonzero(np.arange(users * items).reshape(users, items) % 5)
    weights, targets = (
        each.astype("f4") for each in (0.5 + rng.random(len(owners)), rng.normal(size=len(owners)))
    )
    minutes = rng.choice([3, 7, 15, 1500], len(owners))
    pairs = Pairs(columns.astype(np.int32), targets, weights, minutes * MINUTE)
    history = History(offsets_of(np.bincount(owners)), pairs)
    features, precision = np.array([[1, 1, 1, 1], [1, -1, 0.5, 0]], "f4").T, covariance(rng, size)
    groups = [Group(features[:, [k]], size) for k in range(2)]
    priors = Regression(groups, users, precision), Regression([], items, precision)
    mine, theirs = (
        Side(layout.cells, layout.cell_rows, layout.time_terms, prior, ALONE)
        for layout, prior in zip(
            lay_out(history, weights, targets, items, Calendar(0, 1)), priors, strict=True
        )
    )
    theirs.place(0.7 * rng.standard_normal((items, size)))

    z = np.column_stack([theirs.rows[columns, :-1], np.ones(len(owners))])
    stretches = [
        np.unique(owners * 10**4 + minutes // n, return_inverse=True)[1] for n in (1440, 10)
    ]
    of_rows = (np.eye(users)[owners][:, :, None] * z[:, None]).reshape(len(owners), -1)
    of_times = np.hstack([np.eye(each.max() + 1)[each] for each in stretches])
    design = np.hstack([of_rows, np.zeros((len(owners), 2 * size)), of_times])
    gaps = np.hstack([np.eye(users), -features])
    links = gaps.T @ gaps + np.diag([0] * users + [group.strength for group in groups])
    joint = np.eye(design.shape[1]) / spread
    joint[: len(links) * size, : len(links) * size] = np.kron(links, precision)
    expected = np.linalg.inv(joint + tau * (design.T * weights) @ design)
    rests = targets - theirs.rows[columns, -1]
    mean = expected @ design.T @ (tau * weights * rests)

    draws = []
    for _ in range(8000):
        for term in mine.time_terms:
            term.spread = spread
        squares = mine.draw(theirs, tau, rng)
        mine.prior.draw_centres(mine.rows, rng, ALONE)
        parts = mine.rows, *(g.weights for g in groups), *(t.values for t in mine.time_terms)
        draws.append(np.concatenate([part.ravel() for part in parts]))
    assert squares == pytest.approx(weights @ (rests - design @ draws[-1]) ** 2, rel=1e-4)
    deviations = np.sqrt(expected.diagonal())
    assert np.abs((np.mean(draws, axis=0) - mean) / deviations).max() < 0.08
    errors = (np.cov(np.transpose(draws)) - expected) / np.outer(deviations, deviations)
    assert np.abs(errors).max() < 0.08


def test_the_prior_is_drawn_from_its_normal_wishart_posterior():
    rng, count, size = np.random.default_rng(1), 12, 3
    rows = (rng.standard_normal((count, size)) @ covariance(rng, size) + 1).astype("f4")
    group = Group(np.ones((count, 1), "f4"), size, learns_strength=False)
    prior, precisions, centres = Regression([group], count, np.eye(size)), [], []
    for _ in range(4000):
        prior.draw_centres(rows, rng, ALONE)
        prior.draw_spread(rows, rng, ALONE)
        precisions.append(prior.precision)
        centres.append(group.weights[0])

    total, freedom = count + group.strength, size + count
    mean = rows.sum(axis=0) / total
    scatter = FIRST_SCATTER * np.eye(size) + rows.T @ rows - total * np.outer(mean, mean)
    scale = np.linalg.inv(scatter)
    variances = freedom * (scale**2 + np.outer(scale.diagonal(), scale.diagonal()))
    assert np.abs((np.mean(precisions, axis=0) - freedom * scale) / variances**0.5).max() < 0.06
    assert np.var(precisions, axis=0) == pytest.approx(variances, rel=0.12)
    expected = scatter / (total * (freedom - size - 1))
    assert np.abs((np.mean(centres, axis=0) - mean) / expected.diagonal() ** 0.5).max() < 0.06
    assert np.cov(np.transpose(centres)) == pytest.approx(expected, abs=0.1 * expected.max())


@pytest.mark.parametrize("shape", [(1, 1), (3, 40), (60, 9)])
def test_the_directions_of_a_small_table_are_its_principal_components(shape):
    rng = np.random.default_rng(2)
    table = (rng.random(shape) < 0.4).astype("f4")
    features, basis, middle = leading_directions(csr_array(table), rng, ALONE)
    centred = table - table.mean(axis=0)
    assert features == pytest.approx(table @ basis - middle, abs=1e-4)
    assert features @ features.T == pytest.approx(centred @ centred.T, abs=1e-3)
    products = features.T @ features
    assert products == pytest.approx(np.diag(products.diagonal()), abs=1e-3)
