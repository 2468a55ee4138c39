"""The operations. Each is a NumPy function that returns its value and its derivative rules.

A rule takes `g`, the gradient of the loss L with respect to the value y, and returns the gradient
with respect to one operand: a vector-Jacobian product. Start with `arithmetic.py`.
"""
