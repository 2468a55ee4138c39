import numpy as np
import pytest

import tinygrad_mlp as torch

CALLS = """x, x + 5e-6
x, x + 5e-5
x.double(), x.double() + 5e-6
x.to(T.float16), x.to(T.float16) * 1.0009
x, x + 0.1, rtol=0, atol=0.2
x, x, rtol=1
x, x.double()
x, x.double(), check_dtype=False
x, x[None]
x * T.nan, x * T.nan
x * T.nan, x * T.nan, equal_nan=True
x * T.inf, x * T.inf
x * T.inf, -x * T.inf
T.tensor(2**60), T.tensor(2**60 + 1)
x > 1, x > 1
x.clone().requires_grad_(), x
x[:0], x[:0]
x.numpy(), x.numpy() + 1
x, x.numpy()
x[0], 1.0
1.0, 1.0 + 1e-9
1, 1.0
1, 1.0, check_dtype=False
np.float32(1), 1.0
[x, None, {"a": 1}], (x, None, {"a": 1})
[x], [x, x]
{"a": x}, {"b": x}
{"a": [x]}, {"a": [x + 1]}"""


@pytest.mark.parametrize("call", CALLS.splitlines())
def test_the_verdict_is_pytorchs(call):
    def verdict(T):
        try:
            eval(f"T.testing.assert_close({call})", {"T": T, "np": np, "x": T.tensor([1.0, 2.0])})
        except (AssertionError, TypeError, ValueError) as error:
            return type(error)

    assert verdict(torch) is verdict(pytest.importorskip("torch"))


def test_the_message_names_the_worst_element():
    got, want = ({"w": torch.tensor(x)} for x in ([1.0, 2.5, 9.0], [1.0, 2.0, 3.0]))
    with pytest.raises(AssertionError, match=r"layer: .*\['w'\].*2 of 3.*\(2,\), is 9.0 where 3.0"):
        torch.testing.assert_close(got, want, msg=lambda text: f"layer: {text}")
