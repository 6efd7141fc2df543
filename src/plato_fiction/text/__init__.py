"""Words, sentences and embeddings. Nothing here knows of books or chat models."""
