"""Statistics: methods that are only expressions of the data, with no model."""
