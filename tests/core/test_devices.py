"""What programs say about devices and threads runs on a CPU."""

import copy

import pytest
from threadpoolctl import threadpool_limits

import tinygrad_mlp as torch


@pytest.mark.parametrize("given", [("cpu",), ("cuda",), ("cuda:1",), ("cuda", 0), ("mps",)])
def test_a_device_is_named_and_compared_as_in_pytorch(given):
    def facts(T):
        made = T.device(*given)
        others = [T.device("cpu"), T.device("cuda"), T.device("cuda:0"), T.device(made), str(made)]
        same = [made == other for other in others]
        return repr(made), str(made), made.type, made.index, same, len({made, copy.deepcopy(made)})

    assert facts(torch) == facts(pytest.importorskip("torch"))


@pytest.mark.parametrize(
    "use",
    [
        lambda gpu: torch.ones(1, device=gpu),
        lambda gpu: torch.ones(1).to(gpu),
        lambda gpu: torch.nn.Linear(1, 1).to(gpu),
        lambda gpu: torch.Generator(gpu),
        lambda gpu: torch.cuda.get_device_name(gpu),
    ],
)
def test_a_gpu_fails_when_it_is_used(use):
    gpu = torch.device("cuda")
    with pytest.raises(RuntimeError, match=r"'cuda' is not available.*CPU only"):
        use(gpu)


def test_a_misspelt_device_is_refused():
    with pytest.raises(RuntimeError, match="'gpu' names no device"):
        torch.device("gpu")


def test_the_number_of_threads_is_set_and_read():
    with threadpool_limits():
        for count in (2, 1):
            torch.set_num_threads(count)
            assert torch.get_num_threads() == count
    with pytest.raises(RuntimeError, match="above 0"):
        torch.set_num_threads(0)


def test_settings_for_gpus_are_remembered():
    for mode, precision in [(True, "high"), (False, "highest")]:
        torch.use_deterministic_algorithms(mode)
        torch.set_float32_matmul_precision(precision)
        torch.cuda.synchronize()
        assert torch.are_deterministic_algorithms_enabled() == mode
        assert torch.get_float32_matmul_precision() == precision


def test_compile_returns_its_argument_also_as_a_decorator():
    model = torch.nn.Linear(1, 1)
    assert torch.compile(model) is torch.compile(mode="max-autotune")(model) is model


def test_only_the_cpu_can_be_the_default_device():
    torch.set_default_device("cpu")
    with pytest.raises(RuntimeError, match="CPU only"):
        torch.set_default_device("cuda")
