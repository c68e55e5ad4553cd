"""One folder for each family of models: its recipes, scorer, trainer, learner and tuning."""
