"""Mixed models. The symbols are those of Bates, Mächler, Bolker and Walker (2015)."""
