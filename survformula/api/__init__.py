"""The public functions and result objects, which delegate downwards."""
