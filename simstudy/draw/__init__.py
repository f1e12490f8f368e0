"""Seeds, and batches of data sets."""
