"""What a run stores, and who may change it."""
