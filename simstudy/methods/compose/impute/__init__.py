"""Multiple imputation by chained equations, around any kind of method."""
