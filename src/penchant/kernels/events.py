"""The rules that turn events into pairs, and pairs into weights and targets."""

from typing import NamedTuple

import numpy as np

from penchant.kernels.compiling import helper, kernel
from penchant.kernels.rows import at

BINARY, LINEAR, LOG, RATING = range(4)

_CANCELLED = 1e-9  # a sum this small beside its last term is zero but for rounding
_FAINTEST = 1e-20  # however old, an observed pair keeps a weight above zero


class Rule(NamedTuple):
    """How a pair's value, weight and time become its term in the loss."""

    form: int  # BINARY, LINEAR or LOG confidence, or RATING
    alpha: float
    epsilon: float
    decay_rate: float  # half-lives per microsecond
    newest: int  # the time from which ages are counted
    centre: float  # ratings are standardised as (rating - centre) / scale
    scale: float
    mean_weight: float
    adds: bool  # a pair's values add up; otherwise the latest stands


@helper
def merge_event(
    pair: tuple[float, float, int], event: tuple[float, float, int], adds: bool, decay_rate: float
) -> tuple[float, float, int]:
    """A pair's (value, weight, time) after one more event. A pair starts with weight 0.

    Events may come in any order of time; of two at the same time, the later call is the latest.
    """
    r, pair_weight, pair_time = pair
    value, weight, time = event
    if weight == 0:
        return (0.0, 0.0, max(time, pair_time)) if pair_weight == 0 else pair
    if pair_weight == 0:
        return event
    if not adds:
        return event if time >= pair_time else pair
    decay = np.exp2(-abs(time - pair_time) * decay_rate) if decay_rate else 1.0
    total = r * decay + value if time >= pair_time else r + value * decay
    if abs(total) < _CANCELLED * min(abs(r), abs(value)):
        total = 0.0
    return (total, weight, time) if time >= pair_time else (total, pair_weight, pair_time)


@helper
def pair_term(rule: Rule, value: float, weight: float, time: int) -> tuple[np.float32, np.float32]:
    """(w, t) of a pair. `w` is 0 exactly when training counts the pair as missing."""
    if weight == 0 or (value == 0 and rule.form != RATING):
        return np.float32(0), np.float32(0)
    w = weight / rule.mean_weight
    if rule.decay_rate:
        w *= np.exp2(-max(rule.newest - time, 0) * rule.decay_rate)
    if rule.form == LINEAR:
        w *= 1 + rule.alpha * abs(value)
    elif rule.form == LOG:
        w *= 1 + rule.alpha * np.log1p(abs(value) / rule.epsilon)
    target = (value - rule.centre) / rule.scale if rule.form == RATING else 1.0 * (value > 0)
    return np.float32(max(w, _FAINTEST)), np.float32(target)


@kernel
def pair_terms(
    rule: Rule,
    values: np.ndarray,
    weights: np.ndarray,
    times: np.ndarray,
    w: np.ndarray,
    t: np.ndarray,
) -> None:
    if rule.form == RATING and len(weights) == 1 and weights[0] != 0 and not rule.decay_rate:
        weight = pair_term(rule, 0.0, weights[0], 0)[0]  # the same for all, so this loop vectorises
        for pair in range(len(values)):
            w[pair], t[pair] = weight, (values[pair] - rule.centre) / rule.scale
        return
    for pair in range(len(w)):
        w[pair], t[pair] = pair_term(rule, at(values, pair), at(weights, pair), at(times, pair))


@kernel
def merge_events(
    keys: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    times: np.ndarray,
    adds: bool,
    decay_rate: float,
) -> int:
    """Merge neighbours with equal keys, in place. Returns the number of pairs, now at the front."""
    count = 0
    for index in range(len(keys)):
        event = (values[index], weights[index], times[index])
        pair = (0.0, 0.0, times[index])
        if count and keys[index] == keys[count - 1]:
            count -= 1
            pair = (values[count], weights[count], times[count])
        keys[count] = keys[index]
        values[count], weights[count], times[count] = merge_event(pair, event, adds, decay_rate)
        count += 1
    return count
