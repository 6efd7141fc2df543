"""Which sessions are kept, and which are held out."""
