"""Fits whose maximum lies on a boundary or at infinity."""
