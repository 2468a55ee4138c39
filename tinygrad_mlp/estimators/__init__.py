"""Our MLP as scikit-learn estimators. Needs the `sklearn` extra."""

try:
    from sklearn.utils.validation import validate_data  # noqa: F401 (new in 1.6)
except ImportError as error:
    raise ImportError(
        'The estimators need scikit-learn 1.6 or later: pip install "scikit-learn>=1.6"'
    ) from error

from .classifier import MLPClassifier
from .regressor import MLPRegressor

__all__ = ["EXPECTED_FAILED_CHECKS", "MLPClassifier", "MLPRegressor"]

# For check_estimator's `expected_failed_checks`.
EXPECTED_FAILED_CHECKS = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
    "A weighted row and a repeated one fall into different minibatches, and round differently in "
    "float32, so the two fits do not agree to the seven digits that the check asks for.",
)
