"""R syntax to terms, and columns to clean arrays."""
