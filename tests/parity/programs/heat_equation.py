"""A physics-informed net that also learns the heat equation's unknown coefficient."""

import numpy as np
import torch
from torch import nn

torch.manual_seed(6)


class Net(nn.Module):
    def __init__(self, sizes):
        super().__init__()
        self.linears = nn.ModuleList(
            nn.Linear(sizes[i], sizes[i + 1]) for i in range(len(sizes) - 1)
        )
        self.register_buffer("high", torch.from_numpy(np.array([1.0, 0.5])).float())
        self.register_parameter("kappa", nn.Parameter(torch.tensor([0.5], requires_grad=True)))
        for layer in self.linears:
            nn.init.xavier_normal_(layer.weight.data, gain=nn.init.calculate_gain("tanh"))
            nn.init.zeros_(layer.bias.data)

    def forward(self, x, t):
        a = torch.cat([x, t], axis=1) / self.high
        for layer in self.linears[:-1]:
            a = torch.tanh(layer(a))
        return self.linears[-1](a)


def derivative(y, x):
    return torch.autograd.grad(y.sum(), x, create_graph=True)[0]


grid = torch.stack(
    torch.meshgrid(torch.linspace(0, 1, 8), torch.arange(0, 0.5, 0.1), indexing="ij")
)
points = grid.reshape(2, -1).T
edge = torch.vstack([torch.hstack([torch.full((5, 1), x), torch.rand(5, 1)]) for x in (0.0, 1.0)])
measured = torch.sin(np.pi * points[:, 0:1]) * torch.exp(-points[:, [1]])
net = Net([2, 12, 12, 1])
print(net)
optimizer = torch.optim.Adam(net.parameters(), lr=0.01)
scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, gamma=0.95)
mse = nn.MSELoss(reduction="mean")


def closure():
    optimizer.zero_grad()
    x = points[:, :1].clone().detach().requires_grad_(True)
    t = torch.tensor(points.numpy()[:, 1:], requires_grad=True).float()
    u = net(x, t)
    residual = derivative(u, t) - net.kappa * derivative(derivative(u, x), x)
    loss = mse(residual, torch.zeros_like(residual)) + mse(u, measured)
    loss += net(*edge.split(1, dim=1)).square().mean()
    loss.backward()
    return loss


for step in range(12):
    loss = optimizer.step(closure)
    scheduler.step()
    if step % 3 == 0:
        print(f"{step} loss {loss.item():.5e} kappa {net.kappa.item():.5f}")
u = net(points[:, :1], points[:, 1:])
print((torch.linalg.norm(u - measured, 2) / torch.linalg.norm(measured, 2)).data.cpu().numpy())
