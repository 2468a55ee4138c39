"""Layers, losses and the Module that holds them."""

from ..core.errors import OutOfScope
from . import functional, init, utils
from .activations import (
    CELU,
    ELU,
    GELU,
    GLU,
    SELU,
    Hardsigmoid,
    Hardswish,
    Hardtanh,
    LeakyReLU,
    LogSigmoid,
    LogSoftmax,
    Mish,
    PReLU,
    ReLU,
    ReLU6,
    Sigmoid,
    SiLU,
    Softmax,
    Softplus,
    Softsign,
    Tanh,
)
from .containers import ModuleDict, ModuleList, ParameterDict, ParameterList, Sequential
from .layers import (
    CosineSimilarity,
    Dropout,
    Embedding,
    Flatten,
    Identity,
    LazyLinear,
    Linear,
    Unflatten,
)
from .losses import (
    BCELoss,
    BCEWithLogitsLoss,
    CrossEntropyLoss,
    GaussianNLLLoss,
    HuberLoss,
    KLDivLoss,
    L1Loss,
    MSELoss,
    NLLLoss,
    SmoothL1Loss,
    TripletMarginLoss,
)
from .module import Module
from .normalization import BatchNorm1d, LayerNorm, RMSNorm
from .parameter import Parameter

__all__ = [
    "CELU", "ELU", "GELU", "GLU", "SELU", "BCELoss", "BCEWithLogitsLoss", "BatchNorm1d",
    "CosineSimilarity", "CrossEntropyLoss", "Dropout", "Embedding", "Flatten", "GaussianNLLLoss",
    "Hardsigmoid", "Hardswish", "Hardtanh", "HuberLoss", "Identity", "KLDivLoss", "L1Loss",
    "LayerNorm", "LazyLinear", "LeakyReLU", "Linear", "LogSigmoid", "LogSoftmax", "MSELoss", "Mish",
    "Module", "ModuleDict", "ModuleList", "NLLLoss", "PReLU", "Parameter", "ParameterDict",
    "ParameterList", "RMSNorm", "ReLU", "ReLU6", "Sequential", "SiLU", "Sigmoid", "SmoothL1Loss",
    "Softmax", "Softplus", "Softsign", "Tanh", "TripletMarginLoss", "Unflatten", "functional",
    "init", "utils",
]  # fmt: skip

_OUT_OF_SCOPE = (
    "Conv",
    "Pool",
    "2d",
    "3d",
    "RNN",
    "LSTM",
    "GRU",
    "Attention",
    "Transformer",
    "Parallel",
)


def __getattr__(name: str) -> object:
    if any(part in name for part in _OUT_OF_SCOPE):
        raise OutOfScope(f"nn.{name}")
    raise AttributeError(f"nn has no {name!r}. The API reference lists what it has.")
