import numpy as np

import simstudy


def make(n, rng):
    return {"made": rng.normal(size=n)}


def jittered(data, rng):
    return {"centre": data["normal"].mean() + rng.normal()}


def global_state(data):
    return {"centre": np.random.normal()}


@simstudy.batched
def many(data, rng):
    return {"centre": data["normal"].mean(axis=1) + rng.normal(size=len(data["normal"]))}


def laplace(y, centre, scale):
    return -np.sqrt(1 + ((y - centre) / scale) ** 2) - np.log(scale)


def totals(data):
    numbers = data.select_dtypes(["number", "bool"]).astype(float)
    weights = np.arange(1, len(data) + 1)
    return {"centre": float(numbers.mul(weights, axis=0).sum().sum())}
