"""Sizes past which input is refused. Each is well above real use."""

FILE_BYTES = 1_000_000
FILE_VALUES = 200_000  # after YAML aliases are expanded
FILE_DEPTH = 20
EXPRESSION_CHARACTERS = 10_000
EXPRESSION_DEPTH = 50
COEFFICIENTS = 1_000
CATEGORIES = 50  # of a response
SCENARIOS = 100_000
REPLICATES = 1_000_000_000
ROWS = 10_000_000
RANDOM_ROWS = 100_000  # where their number is drawn, since a hundred such data sets are held at once
DATA_VALUES = 100_000_000  # rows times columns of one data set
