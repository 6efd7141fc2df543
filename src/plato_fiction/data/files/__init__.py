"""Finding, opening and decoding what the user names."""
