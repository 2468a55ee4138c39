"""Reverse-mode differentiation on plain arrays. Read `node.py`, then `backward.py`."""
