"""A name that has moved."""

from simstudy.measures import registry

MEASURES = list(registry.MEASURES)
