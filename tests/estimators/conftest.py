import warnings

import pytest

exceptions = pytest.importorskip("sklearn.exceptions")


@pytest.fixture(autouse=True)
def short_fits_are_meant():
    warnings.simplefilter("ignore", exceptions.ConvergenceWarning)
