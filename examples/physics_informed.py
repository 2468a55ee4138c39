"""A net learns a damped oscillation from its differential equation, with no data.

    python examples/physics_informed.py --plot oscillation.png

The equation is u'' + 2 d u' + w² u = 0, with u(0) = 1 and u'(0) = 0. The loss holds derivatives of
the net by its input, so training differentiates through them again: that is create_graph=True.
"""

import argparse
import math

import tinygrad_mlp as torch
from tinygrad_mlp import nn

DAMPING, FREQUENCY, DURATION = 0.3, 2.0, 6.0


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


def main():
    parser = argparse.ArgumentParser(description="Solve an oscillator's equation with a net.")
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--plot", metavar="PATH", help="where to write a picture of the solution")
    args = parser.parse_args()

    torch.manual_seed(0)
    net = nn.Sequential(nn.Linear(1, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 1))
    optimizer = torch.optim.Adam(net.parameters(), lr=0.01)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.steps)
    t = torch.linspace(0, DURATION, 60).view(-1, 1).requires_grad_()
    for step in range(args.steps):
        optimizer.zero_grad()
        loss = physics_loss(net, t)
        loss.backward()
        optimizer.step()
        scheduler.step()
        if step % max(args.steps // 8, 1) == 0:
            print(f"Step {step:4d}: loss {loss.item():.6f}")

    t = torch.linspace(0, DURATION, 200).view(-1, 1)
    learnt = net(t).detach()
    print(f"Largest error against the exact solution: {(learnt - exact(t)).abs().max():.4f}")
    if args.plot:
        import matplotlib.pyplot as plt

        plt.plot(t, exact(t), color="lightgray", linewidth=5, label="exact")
        plt.plot(t, learnt, label="learnt from the equation")
        plt.xlabel("time")
        plt.ylabel("displacement")
        plt.legend()
        plt.savefig(args.plot)


if __name__ == "__main__":
    main()
