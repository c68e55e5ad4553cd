"""Noticing a fit whose penalty has outweighed its data."""

import numpy as np

from penchant.model.recipe import Recipe, predicts_ratings, traits_of

_FAINT = 0.02  # a liked item's target is 1


def collapse_warning(
    recipe: Recipe, user_vectors: np.ndarray, item_vectors: np.ndarray
) -> str | None:
    """What to tell the user if every score is close to 0, where lists turn to noise."""
    if predicts_ratings(recipe) or not traits_of(recipe).rests_on_factors:  # other terms predict
        return None
    for rows in (slice(256), slice(None)):  # a few rows are enough to clear a sound fit
        users, items = (
            np.einsum("ij,ij->i", table[rows], table[rows]).max() ** 0.5
            for table in (user_vectors, item_vectors)
        )
        if users * items >= _FAINT:
            return None
    remedy = "Lower regularization, or raise the weights"
    if recipe.half_life_days is not None:
        remedy = "Raise half_life_days, or lower regularization"
    return (
        "The model learned next to nothing: regularization outweighs the events, so every score "
        f"is close to 0 and the lists may be mostly noise. {remedy}."
    )
