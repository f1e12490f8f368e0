"""Newton's method, linear algebra and root finding, for a batch of problems. It knows no statistics."""
