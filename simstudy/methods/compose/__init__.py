"""Methods that are built around other methods, of any kind."""
