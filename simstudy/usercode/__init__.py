"""Users' Python and R: naming a function, hashing it, loading it in any process, and calling it safely."""

from simstudy.usercode.function import UserFunction, batched, find_function

__all__ = ["UserFunction", "batched", "find_function"]
