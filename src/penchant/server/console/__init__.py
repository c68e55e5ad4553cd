"""The page for trying a served model in a browser."""
