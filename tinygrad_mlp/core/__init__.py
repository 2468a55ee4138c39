"""PyTorch's spelling for the kernels and the engine: Tensor and the functions around it."""
