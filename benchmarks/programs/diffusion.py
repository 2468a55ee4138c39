"""A denoising diffusion model for points on a ring."""

import math
import sys

import torch
from torch import nn

STEPS = int(sys.argv[1]) if sys.argv[1:] else 200
LEVELS = 50
torch.manual_seed(0)
angles = 2 * math.pi * torch.rand(4000)
ring = torch.stack([angles.cos(), angles.sin()], dim=1) + 0.05 * torch.randn(4000, 2)
betas = torch.linspace(1e-4, 0.2, LEVELS)
kept = torch.cumprod(1 - betas, dim=0)


class Denoiser(nn.Module):
    def __init__(self, width=128):
        super().__init__()
        self.register_buffer("frequencies", torch.exp(-0.4 * torch.arange(16)))
        self.first = nn.Linear(2 + 32, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(width, width), nn.SiLU()) for _ in range(3)
        )
        self.last = nn.Linear(width, 2)

    def forward(self, x, level):
        phases = level[:, None].float() * self.frequencies
        hidden = self.first(torch.cat([x, phases.sin(), phases.cos()], dim=-1))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return self.last(hidden)


model = Denoiser()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
for step in range(STEPS):
    clean = ring[torch.randint(len(ring), (128,))]
    level, noise = torch.randint(0, LEVELS, (128,)), torch.randn_like(clean)
    signal = kept[level].reshape(-1, 1)
    noisy = signal.sqrt() * clean + (1 - signal).sqrt() * noise
    loss = nn.functional.mse_loss(model(noisy, level), noise)
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    if step % max(1, STEPS // 4) == 0:
        print(f"step {step}: loss {loss.item():.4f}")

with torch.no_grad():
    x = torch.randn(256, 2)
    for t in reversed(range(LEVELS)):
        noise = model(x, torch.full((len(x),), t))
        x = (x - betas[t] / (1 - kept[t]).sqrt() * noise) / (1 - betas[t]).sqrt()
        if t > 0:
            x += betas[t].sqrt() * torch.randn_like(x)
print(f"mean radius of the samples: {x.norm(dim=1).mean():.3f}")
