"""A design and a likelihood make a fitted state that can refit itself."""
