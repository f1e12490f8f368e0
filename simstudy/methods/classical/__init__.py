"""The everyday tests: of means, ranks, tables, correlations, normality and equal variances."""
