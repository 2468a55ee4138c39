"""The layers and losses as plain functions: `import tinygrad_mlp.nn.functional as F`."""

from ...core.errors import OutOfScope
from .activations import (
    celu,
    elu,
    gelu,
    glu,
    gumbel_softmax,
    hardsigmoid,
    hardswish,
    hardtanh,
    leaky_relu,
    log_softmax,
    logsigmoid,
    mish,
    prelu,
    relu,
    relu6,
    selu,
    sigmoid,
    silu,
    softmax,
    softplus,
    softsign,
    tanh,
)
from .divergences import gaussian_nll_loss, kl_div, triplet_margin_loss
from .layers import batch_norm, dropout, embedding, layer_norm, linear, one_hot
from .losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    huber_loss,
    l1_loss,
    mse_loss,
    nll_loss,
    smooth_l1_loss,
)
from .vectors import cosine_similarity, normalize, pad, pairwise_distance, rms_norm

__all__ = [
    "batch_norm", "binary_cross_entropy", "binary_cross_entropy_with_logits", "celu",
    "cosine_similarity", "cross_entropy", "dropout", "elu", "embedding", "gaussian_nll_loss",
    "gelu", "glu", "gumbel_softmax", "hardsigmoid", "hardswish", "hardtanh", "huber_loss", "kl_div",
    "l1_loss", "layer_norm", "leaky_relu", "linear", "log_softmax", "logsigmoid", "mish",
    "mse_loss", "nll_loss", "normalize", "one_hot", "pad", "pairwise_distance", "prelu", "relu",
    "relu6", "rms_norm", "selu", "sigmoid", "silu", "smooth_l1_loss", "softmax", "softplus",
    "softsign", "tanh", "triplet_margin_loss",
]  # fmt: skip


def __getattr__(name: str) -> object:
    if any(part in name for part in ("conv", "pool", "attention", "2d", "3d")):
        raise OutOfScope(f"nn.functional.{name}")
    raise AttributeError(f"nn.functional has no {name!r}. The API reference lists what it has.")
