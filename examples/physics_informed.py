"""A net learns a damped oscillation from its differential equation, with no data.

    python examples/physics_informed.py --plot oscillation.png

The equation is u'' + 2 d u' + w² u = 0, with u(0) = 1 and u'(0) = 0. The loss holds derivatives of
the net by its input, so training differentiates through them again: that is create_graph=True.
Adam finds the solution's shape, and L-BFGS then finds its digits.
"""

import argparse
import math

import tinygrad_mlp as torch
from tinygrad_mlp import nn

DAMPING, FREQUENCY, DURATION = 0.3, 2.0, 6.0
MAGNIFIED = 1e8  # L-BFGS takes a curvature below 1e-10 for noise, so it would stall on a tiny loss
STRIDE = 50  # steps between two looks at the error


def exact(t):
    w = math.sqrt(FREQUENCY**2 - DAMPING**2)
    return torch.exp(-DAMPING * t) * (torch.cos(w * t) + DAMPING / w * torch.sin(w * t))


def derivative(u, t):
    """du/dt at each time. Each row of u depends on one row of t, so summing loses nothing."""
    return torch.autograd.grad(u.sum(), t, create_graph=True)[0]


def physics_loss(net, t):
    u = net(t)
    speed = derivative(u, t)
    residual = derivative(speed, t) + 2 * DAMPING * speed + FREQUENCY**2 * u
    return residual.pow(2).mean() + (u[0, 0] - 1) ** 2 + speed[0, 0] ** 2


def times(count):
    return torch.linspace(0, DURATION, count, dtype=torch.float64).view(-1, 1)


@torch.no_grad()
def error(net):
    """The largest gap from the exact solution, at ten times as many points as training sees."""
    return (net(times(1000)) - exact(times(1000))).abs().max().item()


def adam(net, t, steps):
    """Train, and give the error at some of the steps. The rate falls to 0, so that Adam settles."""
    optimizer = torch.optim.Adam(net.parameters(), lr=0.03)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    errors = {}
    for step in range(1, steps + 1):
        optimizer.zero_grad()
        physics_loss(net, t).backward()
        optimizer.step()
        scheduler.step()
        if step % STRIDE == 0 or step == steps:
            errors[step] = error(net)
    return errors


def lbfgs(net, t, steps):
    """The same for L-BFGS, where each call of the closure counts as a step."""
    optimizer = torch.optim.LBFGS(
        net.parameters(), max_iter=min(steps, STRIDE), line_search_fn="strong_wolfe"
    )
    errors, calls = {}, 0

    def closure():
        nonlocal calls
        calls += 1
        optimizer.zero_grad()
        loss = MAGNIFIED * physics_loss(net, t)
        loss.backward()
        return loss

    while calls < steps:
        optimizer.step(closure)
        errors[calls] = error(net)
    return errors


def solve(steps, seed):
    """The net, with its errors under Adam and then under L-BFGS."""
    torch.manual_seed(seed)
    net = nn.Sequential(nn.Linear(1, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 1))
    net, t = net.double(), times(100).requires_grad_()  # float32 has too few digits for L-BFGS
    return net, adam(net, t, steps), lbfgs(net, t, steps)


def plot(net, early, late, path):
    import matplotlib.pyplot as plt

    _, (left, right) = plt.subplots(1, 2, figsize=(8, 3.4), layout="constrained")
    t, end = times(200), max(early)
    left.plot(t, exact(t), color="lightgray", linewidth=5, label="exact")
    left.plot(t, net(t).detach(), color="black", linewidth=1, label="learnt from the equation")
    left.set(xlabel="time", ylabel="displacement")
    right.semilogy(list(early), list(early.values()), label="Adam")
    right.semilogy([end + n for n in (0, *late)], [early[end], *late.values()], label="L-BFGS")
    right.set(xlabel="gradients computed", ylabel="largest error")
    for ax in (left, right):
        ax.legend(frameon=False)
        ax.spines[["top", "right"]].set_visible(False)
    plt.savefig(path)
    plt.close()


def main():
    parser = argparse.ArgumentParser(description="Solve an oscillator's equation with a net.")
    parser.add_argument("--steps", type=int, default=4000, help="for each of the two optimizers")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", metavar="PATH", help="where to write a picture of the solution")
    args = parser.parse_args()
    if args.steps < 1:
        parser.error("--steps must be at least 1")

    net, early, late = solve(args.steps, args.seed)
    for name, errors in (("Adam", early), ("L-BFGS", late)):
        steps = max(errors)
        print(f"Largest error after {steps} steps of {name}: {errors[steps]:.3e}")
    if args.plot:
        plot(net, early, late, args.plot)


if __name__ == "__main__":
    main()
