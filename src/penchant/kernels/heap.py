"""The best rows so far, in a heap whose root is the worst. Of equal scores, the lower row wins."""

import numpy as np

from penchant.kernels.compiling import helper


@helper
def beats(score: float, row: int, other_score: float, other_row: int) -> bool:
    return (score > other_score) | ((score == other_score) & (row < other_row))


@helper
def replace_worst(scores: np.ndarray, rows: np.ndarray, size: int, score: float, row: int) -> None:
    parent, child = 0, 1
    while child < size:
        if child + 1 < size:
            child += beats(scores[child], rows[child], scores[child + 1], rows[child + 1])
        if not beats(score, row, scores[child], rows[child]):
            break
        scores[parent], rows[parent] = scores[child], rows[child]
        parent, child = child, 2 * child + 1
    scores[parent], rows[parent] = score, row


@helper
def offer(scores: np.ndarray, rows: np.ndarray, score: float, row: int) -> None:
    if beats(score, row, scores[0], rows[0]):
        replace_worst(scores, rows, len(rows), score, row)


@helper
def empty_heap(scores: np.ndarray, rows: np.ndarray) -> None:
    for place in range(len(rows)):
        scores[place], rows[place] = -np.inf, -1


@helper
def sort_heap(scores: np.ndarray, rows: np.ndarray) -> None:
    for size in range(len(rows) - 1, 0, -1):
        score, row = scores[size], rows[size]
        scores[size], rows[size] = scores[0], rows[0]
        replace_worst(scores, rows, size, score, row)
