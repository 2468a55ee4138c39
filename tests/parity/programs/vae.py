"""A variational autoencoder."""

import torch
import torch.utils.data
from torch import nn, optim
from torch.nn import functional as F

torch.manual_seed(4)
pictures = (torch.rand(96, 1, 6, 6) < torch.linspace(0.1, 0.9, 6)).float()
dataset = torch.utils.data.TensorDataset(pictures, torch.zeros(96))
loader = torch.utils.data.DataLoader(dataset, batch_size=40, shuffle=True)


class VAE(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Flatten(), nn.Linear(36, 20), nn.SiLU(), nn.Linear(20, 6))
        self.decoder = nn.Sequential(
            nn.Linear(3, 20), nn.ELU(), nn.Linear(20, 36), nn.Sigmoid(), nn.Unflatten(1, (1, 6, 6))
        )

    def forward(self, x):
        mu, logvar = self.encoder(x).chunk(2, dim=-1)
        if not self.training:
            return self.decoder(mu), mu, logvar
        std = logvar.mul(0.5).exp_()
        return self.decoder(torch.randn_like(std).mul(std).add_(mu)), mu, logvar


def loss_function(rebuilt, x, mu, logvar):
    divergence = -0.5 * torch.sum(1 + logvar - mu.pow(2) - logvar.exp())
    return F.binary_cross_entropy(rebuilt, x, reduction="sum") + divergence


model = VAE()
optimizer = optim.Adam(model.parameters(), lr=1e-2)
for epoch in range(1, 5):
    total = 0
    for x, _ in loader:
        optimizer.zero_grad()
        rebuilt, mu, logvar = model(x)
        loss = loss_function(rebuilt, x, mu, logvar)
        loss.backward()
        total += loss.item()
        optimizer.step()
    print(f"Epoch {epoch}: average loss {total / len(loader.dataset):.4f}")

model.eval()
with torch.no_grad():
    rebuilt, mu, logvar = model(pictures)
    print(F.mse_loss(rebuilt, pictures), torch.cat([pictures[:2], rebuilt[:2]]).shape)
    path = torch.stack([mu[0] + (mu[1] - mu[0]) * t for t in torch.linspace(0, 1, 3)])
    print(model.decoder(path).mean(dim=(1, 2, 3)), model.decoder(torch.randn(8, 3)).cpu().std())
