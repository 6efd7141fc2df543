"""A teacher model writes conversations from the books."""
