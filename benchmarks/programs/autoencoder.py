"""A variational autoencoder for pictures of one bright row and one bright column."""

import sys

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

EPOCHS = int(sys.argv[1]) if sys.argv[1:] else 8
torch.manual_seed(0)
bars = F.one_hot(torch.randint(16, (2, 2048)), 16).float()
pictures = torch.maximum(bars[0].unsqueeze(2), bars[1].unsqueeze(1))
loader = DataLoader(TensorDataset(pictures), batch_size=128, shuffle=True)


class VAE(nn.Module):
    def __init__(self, hidden=200, latent=20):
        super().__init__()
        self.encode = nn.Linear(256, hidden)
        self.mean = nn.Linear(hidden, latent)
        self.log_variance = nn.Linear(hidden, latent)
        self.decode = nn.Sequential(
            nn.Linear(latent, hidden), nn.ReLU(), nn.Linear(hidden, 256), nn.Sigmoid()
        )

    def forward(self, x):
        hidden = torch.relu(self.encode(x))
        mean, log_variance = self.mean(hidden), self.log_variance(hidden)
        code = mean + torch.exp(0.5 * log_variance) * torch.randn_like(mean)
        return self.decode(code), mean, log_variance


model = VAE()
optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)
for epoch in range(EPOCHS):
    total = 0.0
    for (batch,) in loader:
        x = batch.view(-1, 256)
        rebuilt, mean, log_variance = model(x)
        divergence = 0.5 * (mean.pow(2) + log_variance.exp() - 1 - log_variance).sum()
        loss = F.binary_cross_entropy(rebuilt, x, reduction="sum") + divergence
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    print(f"epoch {epoch}: loss {total / len(pictures):.3f}")
with torch.no_grad():
    print(f"brightness of new pictures: {model.decode(torch.randn(64, 20)).mean():.4f}")
