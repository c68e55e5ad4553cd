"""What the `sgd` and `bayes` families share: time, history, attributes and online learning."""
