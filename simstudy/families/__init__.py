"""One small file a distribution, used for both drawing and fitting; and the links."""
