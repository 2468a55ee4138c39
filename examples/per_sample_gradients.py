"""A gradient for each sample, by vmap(grad(loss)). The longest ones point at wrong labels."""

from common import OUT, best_time, panels, run, save_figure

import tinygrad_mlp as torch
import tinygrad_mlp.nn.functional as F
from tinygrad_mlp import datasets, models, training
from tinygrad_mlp.func import functional_call, grad, vmap


def joined(grads, start_dim=0):
    return torch.cat([g.flatten(start_dim) for g in grads], -1)


def main(out=OUT, points=500, epochs=60):
    x, y = datasets.moons(points, noise=0.12)
    flipped = torch.arange(points) % 21 == 0
    y = torch.where(flipped, 1 - y, y)
    model = models.MLP([2, 32, 32, 2])
    training.fit(model, x, y, epochs=epochs, progress=False)
    params = {name: p.detach() for name, p in model.named_parameters()}

    def loss(params, x, y):
        return F.cross_entropy(functional_call(model, params, x[None]), y[None])

    def all_at_once():
        return joined(vmap(grad(loss), in_dims=(None, 0, 0))(params, x, y).values(), 1)

    def of_batch(rows):
        batch_loss = F.cross_entropy(model(x[rows]), y[rows])
        return joined(torch.autograd.grad(batch_loss, model.parameters()))

    def one_by_one():
        return torch.stack([of_batch(slice(i, i + 1)) for i in range(points)])

    each = all_at_once()
    lengths, count = each.norm(dim=1), int(flipped.sum())
    suspects = lengths.topk(count).indices
    found = {
        "gap from the loop": (each - one_by_one()).abs().max().item(),
        "gap from the batch": (each.mean(0) - of_batch(slice(None))).abs().max().item(),
        "caught": flipped[suspects].float().mean().item(),
    }
    print(f"{points} gradients of {each.shape[1]} numbers each")
    print(f"They match a loop's to {found['gap from the loop']:.0e}")
    print(f"Their mean matches the batch's gradient to {found['gap from the batch']:.0e}")
    print(f"vmap {best_time(all_at_once):.1f} ms, loop {best_time(one_by_one):.1f} ms")
    print(f"{count} labels are wrong, and so are {found['caught']:.0%} of the {count} longest")

    left, right = panels(2)
    for label in (0, 1):
        left.scatter(*x[y == label].T, s=8, label=f"label {label}")
    left.scatter(*x[suspects].T, s=70, facecolors="none", edgecolors="black", label="longest")
    left.set(title=f"the {count} longest gradients", xticks=[], yticks=[])
    powers, bins = lengths.log10(), torch.linspace(-2, 2, 33)
    for rows, name, color in ((~flipped, "right label", "gray"), (flipped, "wrong label", "black")):
        right.hist(10 ** powers[rows].clamp(-1.99, 1.99).numpy(), 10**bins, color=color, label=name)
    right.set(title="all gradients", xscale="log", xlabel="length", ylabel="samples")
    left.legend()
    right.legend()
    save_figure(out, "per_sample_gradients")
    return found


if __name__ == "__main__":
    run(main)
