import struct
import sys

import pytest

import tinygrad_mlp as torch


def logged(folder):
    """Each value in the event files, by its tag."""
    from tensorboardX.proto.event_pb2 import Event

    values = {}
    for path in folder.rglob("events.*"):
        data = path.read_bytes()
        while data:
            (length,) = struct.unpack("<Q", data[:8])
            event, data = Event.FromString(data[12 : 12 + length]), data[16 + length :]
            values |= {value.tag: (event.step, value) for value in event.summary.value}
    return values


def test_tensors_are_logged(tmp_path):
    pytest.importorskip("tensorboardX")
    weights = torch.tensor([1.0, 2.0, 4.0], requires_grad=True)
    with torch.utils.tensorboard.SummaryWriter(log_dir=tmp_path) as writer:
        writer.add_scalar("loss", weights.sum(), torch.tensor(3))
        writer.add_scalar(tag="one", scalar_value=weights[:1], global_step=4)
        writer.add_scalars("pair", {"train": weights[1]}, 5)
        writer.add_histogram("weights", weights, 6)
        writer.add_image("grid", torch.utils.make_grid(torch.rand(2, 1, 4, 4)))
        writer.add_text("note", "text")
        writer.add_hparams({"lr": 0.1}, {"best": weights.max()}, run_name="first")
        writer.add_embedding(torch.rand(2, 3), metadata=torch.tensor([7, 8]))
        with pytest.raises(NotImplementedError, match=r"viz\.draw"):
            writer.add_graph(torch.nn.ReLU(), weights)
    values = logged(tmp_path)
    scalars = {
        tag: (values[tag][0], values[tag][1].simple_value) for tag in ("loss", "one", "pair")
    }
    assert scalars == {"loss": (3, 7), "one": (4, 1), "pair": (5, 2)}
    assert values["weights"][1].histo.sum == 7 and values["grid"][1].image.width == 14
    assert logged(tmp_path / "first")["best"][1].simple_value == 4
    assert next(tmp_path.rglob("metadata.tsv")).read_text().split() == ["7", "8"]
    assert writer.log_dir == writer.get_logdir() == str(tmp_path)


def test_without_the_extra_the_message_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboardX", None)
    monkeypatch.delitem(sys.modules, "tinygrad_mlp.utils.tensorboard", raising=False)
    with pytest.raises(ImportError, match=r"\[tensorboard\]"):
        import tinygrad_mlp.utils.tensorboard  # noqa: F401
