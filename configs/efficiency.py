"""The median, for efficiency.yaml."""

import numpy as np

import simstudy


@simstudy.batched
def median(data):
    """data["y"] has one row for each replicate."""
    return {"centre": {"estimate": np.median(data["y"], axis=1)}}
