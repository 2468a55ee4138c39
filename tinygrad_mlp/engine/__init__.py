"""Differentiation on plain arrays. The lesson is `node.py`, then `backward.py`.

The rest is machinery. It reaches the lesson through `running.py` in the forward pass and through
`sending.py` in the backward pass. `box.py` explains how one kernel is read in several ways.
"""
