"""Meta-analysis and meta-regression: estimates with known variances v, and a variance τ² between them."""
