import pytest

from tinygrad_mlp.compiler import step


@pytest.fixture(autouse=True)
def native_at_once(monkeypatch):
    """Otherwise only a step's first program would reach Numba in tests this short."""
    monkeypatch.setattr(step, "CALLS_UNTIL_NATIVE", 0)
