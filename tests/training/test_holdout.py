import copy

import pytest

import tinygrad_mlp as torch
from tinygrad_mlp import datasets, training
from tinygrad_mlp.models import MLP

X, Y = torch.arange(200.0) / 256, torch.arange(200) % 3 // 2


def trained_on(model, rows, fraction, noise=0):
    """The numbers of the rows that one fit trains on."""
    seen = set()

    def note(module, inputs, output):
        if module.training:
            seen.update((inputs[0] * 256).round().long().flatten().tolist())

    with model.register_forward_hook(note):
        training.fit(model, X[rows] + noise, Y[rows], validation=fraction, epochs=1, progress=False)
    return seen


def test_a_reloaded_model_holds_out_the_same_rows_also_when_they_are_jittered():
    everything = torch.arange(200)
    first = trained_on(MLP([1, 2]), everything, 0.2)
    assert len(first) == 160 and trained_on(MLP([1, 2]), everything, 0.2, noise=1e-4) == first
    assert trained_on(MLP([1, 2]), everything, 0.1) > first


@pytest.mark.parametrize("fraction", [0.1, 0.2, 0.4])
@pytest.mark.parametrize("count", [80, 150, 200])
def test_no_row_is_validated_after_it_was_trained_on(fraction, count):
    model, rows = MLP([1, 2]), torch.randperm(count)
    before = trained_on(model, torch.arange(150), 0.2)
    held = set(rows.tolist()) - trained_on(model, rows, fraction)
    assert held and held.isdisjoint(before)


def test_a_model_that_has_seen_every_row_is_refused_until_it_is_reset():
    model, everything = MLP([1, 2]), torch.arange(200)
    start = copy.deepcopy(model.state_dict())
    trained_on(model, everything, None)
    with pytest.raises(ValueError, match="already trained on 200 of these 200"):
        trained_on(model, everything, 0.2)
    model.load_state_dict(start)
    assert len(trained_on(model, everything, 0.2)) == 160


def test_rows_that_repeat_are_not_taken_for_old_ones():
    model = MLP([2, 2])
    for fraction in (None, 0.2):
        x, y = datasets.xor(100, noise=0)
        history = training.fit(model, x, y, validation=fraction, epochs=1, progress=False)
    assert history.val_loss
