"""What outlives the process: the ordered log of changes, and a snapshot of the model."""
