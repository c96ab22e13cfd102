"""Explicit frames of split follow-up."""
