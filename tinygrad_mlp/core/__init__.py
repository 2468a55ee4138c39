"""Tensors. The lesson is `apply.py`; `tensor.py` shows how PyTorch's methods are added to it."""
