"""The cost of a Jacobian: forward mode pays for each input, and reverse mode for each output."""

from functools import partial

from common import OUT, best_time, panels, run, save_figure

import tinygrad_mlp as torch
from tinygrad_mlp import models
from tinygrad_mlp.func import jacfwd, jacrev

MODES = {"forward mode": jacfwd, "reverse mode": jacrev}


def costs(inputs, outputs, width):
    """Each mode's milliseconds for a net's Jacobian, and the largest gap between the two."""
    net = models.MLP([inputs, width, width, width, outputs], activation="tanh")
    net.requires_grad_(False)  # or else the Jacobian would keep a graph back to the weights
    x = torch.randn(inputs)
    gap = (jacfwd(net)(x) - jacrev(net)(x)).abs().max().item()
    return {name: best_time(partial(mode(net), x)) for name, mode in MODES.items()}, gap


def main(out=OUT, largest=1024, width=256):
    sizes = [4**power for power in range(10) if 4**power <= largest]
    found = {}
    for ax, growing, other in zip(
        panels(2), ("inputs", "outputs"), ("output", "input"), strict=True
    ):
        shapes = [(n, 1) if growing == "inputs" else (1, n) for n in sizes]
        times = []
        for shape in shapes:
            cost, found[shape] = costs(*shape, width)
            times.append(cost)
            line = ", ".join(f"{name} {ms:6.2f} ms" for name, ms in cost.items())
            print(f"{shape[0]:4} inputs, {shape[1]:4} outputs: {line}")
        for name in MODES:
            ax.semilogx(sizes, [cost[name] for cost in times], "o-", label=name)
        ax.set(title=f"one {other}", xlabel=growing, ylabel="milliseconds")
        ax.set_xticks(sizes, sizes)
        ax.set_ylim(bottom=0)
        ax.minorticks_off()
        ax.legend()
    print(f"The two modes agree to {max(found.values()):.0e}")
    save_figure(out, "forward_vs_reverse")
    return found


if __name__ == "__main__":
    run(main)
