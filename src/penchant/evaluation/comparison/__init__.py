"""Several models and baselines on one split, as `penchant evaluate` runs them."""
