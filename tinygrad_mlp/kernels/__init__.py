"""The operations. Each is a NumPy function that returns its value and its derivative rules.

A rule takes `g`, the gradient of the loss with respect to the value, and returns the gradient
with respect to one operand. Start with `arithmetic.py`; `registry.py` states the laws.
"""
