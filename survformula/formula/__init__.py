"""R's formula language: text to terms, and columns to clean float or factor arrays."""
