"""A GAN, then a Wasserstein GAN with clipped weights, then one with a gradient penalty."""

import numpy as np
import torch
import torch.nn as nn
from torch import autograd
from torch.autograd import Variable

torch.manual_seed(5)
rng = np.random.default_rng(5)
Tensor = torch.cuda.FloatTensor if torch.cuda.is_available() else torch.FloatTensor


def real_batch(n=32):
    angle = 2 * torch.pi * torch.rand(n)
    points = torch.zeros((n, 2))
    points[:, 0], points[:, 1] = torch.cos(angle), torch.sin(angle)
    return points


def weights_init(m):
    if m.__class__.__name__.find("BatchNorm") != -1:
        nn.init.normal_(m.weight.data, 1.0, 0.02)
        nn.init.constant_(m.bias.data, 0)


def networks(*last):
    hidden = [nn.Linear(4, 16, bias=False), nn.BatchNorm1d(16, 0.8), nn.LeakyReLU(0.2, True)]
    G = nn.Sequential(*hidden, nn.Linear(16, int(np.prod((1, 2)))), nn.Tanh())
    D = nn.Sequential(nn.Linear(2, 16), nn.LeakyReLU(0.2, inplace=True), nn.Linear(16, 1), *last)
    return G.apply(weights_init), D


G, D = networks(nn.Sigmoid())
criterion = nn.BCELoss()
optimizer_G = torch.optim.Adam(G.parameters(), lr=0.01, betas=(0.5, 0.999))
optimizer_D = torch.optim.Adam(D.parameters(), lr=0.01, betas=(0.5, 0.999))
for _ in range(6):
    D.zero_grad()
    label = torch.full((32,), 1.0, dtype=torch.float)
    error_real = criterion(D(real_batch()).view(-1), label)
    error_real.backward()
    fake = G(torch.randn(32, 4))
    label.fill_(0)
    error_fake = criterion(D(fake.detach()).view(-1), label)
    error_fake.backward()
    optimizer_D.step()

    G.zero_grad()
    valid = Variable(Tensor(32, 1).fill_(1.0), requires_grad=False)
    error_G = criterion(D(fake), valid)
    error_G.backward()
    optimizer_G.step()
    print(f"D {(error_real + error_fake).item():.4f} G {error_G.item():.4f}")


def penalty(D, real, fake):
    alpha = torch.rand(real.size(0), 1).expand_as(real)
    between = (alpha * real + (1 - alpha) * fake).requires_grad_(True)
    score = D(between)
    gradients = autograd.grad(
        outputs=score,
        inputs=between,
        grad_outputs=torch.ones(score.size()),
        create_graph=True,
        retain_graph=True,
        only_inputs=True,
    )[0]
    return ((gradients.view(gradients.size(0), -1).norm(2, dim=1) - 1) ** 2).mean()


for clip in (True, False):
    G, D = networks()
    optimizer_G = torch.optim.RMSprop(G.parameters(), lr=0.002)
    optimizer_D = torch.optim.SGD(D.parameters(), lr=0.02)
    for i in range(6):
        optimizer_D.zero_grad()
        z = Variable(Tensor(rng.normal(0, 1, (32, 4))))
        real, fake = real_batch(), G(z).detach()
        loss_D = -torch.mean(D(real)) + torch.mean(D(fake))
        if not clip:
            loss_D += 10 * penalty(D, real.data, fake.data)
        loss_D.backward()
        optimizer_D.step()
        for p in D.parameters() if clip else ():
            p.data.clamp_(-0.2, 0.2)
        if i % 2:
            D.requires_grad_(False)
            optimizer_G.zero_grad()
            loss_G = -D(G(z)).mean()
            loss_G.backward()
            optimizer_G.step()
            D.requires_grad_(True)
            print(f"critic {loss_D.item():.4f} G {loss_G.item():.4f}")
