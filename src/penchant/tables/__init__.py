"""Any file or dataframe to typed columns, and back."""
