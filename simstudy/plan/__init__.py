"""A study's data-generating mechanism as plain values, and the text that it was read from."""
