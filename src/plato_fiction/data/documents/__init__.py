"""Files to documents, and documents to sessions. A document is a book, a conversation or a stored session."""
