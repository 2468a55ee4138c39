import io
import os
import subprocess
import sys

import pytest

import tinygrad_mlp as torch
from tinygrad_mlp import datasets, optim, training
from tinygrad_mlp.models import MLP

X, Y = datasets.moons(60, noise=0.5, seed=0)


def run(seed, saved=None, save_at=None, **options):
    """The final weights and History, and a checkpoint from epoch `save_at` or from the end."""
    torch.manual_seed(seed)
    model, file = MLP([2, 32, 2], dropout=0.2, norm="batch"), io.BytesIO()
    optimizer = training.make_optimizer(model, lr=0.2)
    parts = [model, optimizer, optim.lr_scheduler.ExponentialLR(optimizer, 0.95)]
    if saved is not None:
        *states, options["resume"], random_state = torch.load(io.BytesIO(saved))
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
        torch.set_rng_state(random_state)

    def save(history):
        if history.epochs == save_at or (save_at is None and not model.training):
            torch.save([*[p.state_dict() for p in (*parts, history)], torch.get_rng_state()], file)

    options = {"epochs": 12, "batch_size": 16, "scheduler": parts[2], "on_epoch": save, **options}
    history = training.fit(model, X, Y, progress=False, **options)
    if save_at is None:
        save(history)
    weights = {name: value.tolist() for name, value in model.state_dict().items()}
    return weights, {**vars(history), "seconds": 0}, file.getvalue()


@pytest.mark.parametrize("options", [{}, {"validation": 0.3}, {"validation": 0.3, "patience": 3}])
@pytest.mark.parametrize("cut", [1, 4])
def test_a_resumed_run_ends_as_an_unbroken_one(options, cut):
    *unbroken, midway = run(0, save_at=cut, **options)
    ended = run(0, epochs=cut, **options)[2]
    finished = run(0, **options)[2]
    for saved in (midway, ended, finished):
        assert list(run(1, saved, **options)[:2]) == unbroken


def test_also_in_a_new_process(tmp_path):
    weights, _, saved = run(0, save_at=5, validation=0.3)
    (tmp_path / "saved").write_bytes(saved)
    program = (
        f"import runpy; run = runpy.run_path({__file__!r})['run']\n"
        f"print(run(1, open({os.fspath(tmp_path / 'saved')!r}, 'rb').read(), validation=0.3)[0])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == str(
        weights
    )


def test_a_history_comes_back_whole_and_mistakes_in_resuming_are_named():
    model, loaded = MLP([2, 2]), training.History()
    history = training.fit(model, X, Y, validation=0.2, epochs=2, progress=False)
    loaded.load_state_dict(history.state_dict())
    assert loaded == history
    with pytest.raises(ValueError, match="its optimizer"):
        training.fit(model, X, Y, resume=history)
    with pytest.raises(ValueError, match="validation"):
        training.fit(model, X, Y, optimizer=training.make_optimizer(model), resume=history)
    with pytest.raises(ValueError, match="no History"):
        loaded.load_state_dict(model.state_dict())
