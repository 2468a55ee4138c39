"""Probability distributions, made of tensor operations so that gradients flow through them."""

from .bernoulli import Bernoulli
from .beta import Beta
from .categorical import Categorical
from .distribution import Distribution
from .independent import Independent
from .kl import kl_divergence, register_kl
from .mixture_same_family import MixtureSameFamily
from .multivariate_normal import MultivariateNormal
from .normal import Normal
from .uniform import Uniform

__all__ = [
    "Bernoulli", "Beta", "Categorical", "Distribution", "Independent", "MixtureSameFamily",
    "MultivariateNormal", "Normal", "Uniform", "kl_divergence", "register_kl",
]  # fmt: skip
