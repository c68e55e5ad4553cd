"""Ids, events, pairs and side tables, and reading them from a table."""
