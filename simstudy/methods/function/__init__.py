"""A user's function as a method."""
