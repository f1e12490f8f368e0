"""The classroom page: any study, one setting and one sample at a time. The engine computes all its numbers.

`classroom.py` answers what the page asks, through `server.py` or, ahead of time, through `export.py`.
"""
