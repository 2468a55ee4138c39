"""Many small nets, trained at once through vmap. They disagree where there is no data."""

import time

from common import OUT, panels, run, save_figure

import tinygrad_mlp as torch
import tinygrad_mlp.nn.functional as F
from tinygrad_mlp import models, optim
from tinygrad_mlp.func import functional_call, stack_module_state, vmap


def train(parameters, loss, steps):
    """Gives the seconds that it took."""
    optimizer, start = optim.Adam(parameters, lr=0.01), time.perf_counter()
    for _ in range(steps):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
    return time.perf_counter() - start


def main(out=OUT, members=32, steps=500):
    x = torch.cat([torch.linspace(-3, -1, 16), torch.linspace(1, 3, 16)]).view(-1, 1)
    y = (2 * x).sin() + 0.05 * torch.randn_like(x)
    nets = [models.MLP([1, 16, 16, 1], activation="tanh") for _ in range(members)]
    params, _ = stack_module_state(nets)  # copies, with one more dimension in front

    def predict(params, x):
        return functional_call(nets[0], params, x)

    def member_loss(params):
        return F.mse_loss(predict(params, x), y)

    # Under a sum, each member gets the gradient that it would get alone.
    together = train(params.values(), lambda: vmap(member_loss)(params).sum(), steps)
    apart = sum(train(n.parameters(), lambda n=n: F.mse_loss(n(x), y), steps) for n in nets)

    grid = torch.linspace(-5, 5, 201).view(-1, 1)
    with torch.no_grad():
        curves = vmap(predict, in_dims=(0, None))(params, grid)[..., 0]
        gaps = (curves - torch.stack([net(grid)[:, 0] for net in nets])).abs().amax(1)
    spread, distance = curves.std(0, correction=0), grid[:, 0].abs()
    found = {
        "gap": gaps.sort().values[members // 2].item(),
        "on the data": spread[(distance >= 1) & (distance <= 3)].mean().item(),
        "between": spread[distance < 1].mean().item(),
        "beyond": spread[distance > 3].mean().item(),
    }
    print(f"{members} nets: {together:.2f} s through vmap, {apart:.2f} s one after another")
    print(f"For the median net, the two ways agree to {found['gap']:.0e}")
    for place in ("on the data", "between", "beyond"):
        print(f"The members' standard deviation {place}: {found[place]:.3f}")

    left, right = panels(2)
    left.plot(grid, curves.T, color="C0", alpha=0.3, linewidth=0.8)
    left.plot(x, y, "k.")
    left.set(title=f"{members} nets, and their data", xlabel="x", ylabel="y")
    right.plot(grid, spread)
    right.plot(x, torch.zeros_like(x), "k|")
    right.set(title="their disagreement", xlabel="x", ylabel="standard deviation")
    save_figure(out, "ensemble")
    return found


if __name__ == "__main__":
    run(main)
