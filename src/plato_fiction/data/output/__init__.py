"""Sessions as tables and files, and the summary of a conversion."""
