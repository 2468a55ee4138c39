"""The names under which `torch.special` offers functions that `torch` has too."""

from .core.functions import (
    digamma,
    erf,
    erfc,
    erfinv,
    exp2,
    expm1,
    lgamma as gammaln,
    log1p,
    log_softmax,
    logit,
    logsumexp,
    sigmoid as expit,
    softmax,
    xlogy,
)

__all__ = [
    "digamma", "erf", "erfc", "erfinv", "exp2", "expit", "expm1", "gammaln", "log1p", "log_softmax",
    "logit", "logsumexp", "softmax", "xlogy",
]  # fmt: skip
