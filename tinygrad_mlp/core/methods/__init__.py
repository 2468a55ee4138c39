"""PyTorch's tensor methods, a class for each topic. Each class builds on the one before it."""
