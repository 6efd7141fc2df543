"""Makes `load_dataset("plato_fiction", ...)` find the builder."""
