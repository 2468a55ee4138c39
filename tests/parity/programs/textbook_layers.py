"""In the style of Dive into Deep Learning: modules, initialisation, files and schedules."""

import os
import tempfile

import torch
from torch import nn
from torch.nn import functional as F
from torch.optim import lr_scheduler

torch.manual_seed(2)
device = torch.device("cuda:0" if torch.cuda.device_count() >= 1 else "cpu")
X = torch.rand(size=(4, 6), device=device)


class Settings:
    def remember(self, **settings):
        for name, value in settings.items():
            setattr(self, name, value)


class Regressor(nn.Module, Settings):
    def __init__(self, lr, **kwargs):
        super().__init__(**kwargs)
        self.remember(lr=lr)
        self.net = nn.Sequential(nn.Flatten(), nn.LazyLinear(8), nn.ReLU(), nn.LazyLinear(1))

    def forward(self, X):
        return self.net(X)

    def configure_optimizers(self):
        weights = [self.net[1].weight, self.net[3].weight]
        groups = [{"params": weights, "weight_decay": 0.1}, {"params": self.net[1].bias}]
        return torch.optim.SGD(groups, lr=self.lr)


model = Regressor(0.1).to(device)
optimizer = model.configure_optimizers()
print(model, model.net[1].weight)
for _ in range(3):
    loss = nn.MSELoss()(model(X), X[:, :1])
    optimizer.zero_grad()
    with torch.no_grad():
        loss.backward()
        optimizer.step()
    print(loss.to(torch.device("cpu")).detach().numpy())
print(model, [(name, p.shape) for name, p in model.named_parameters()])
print(model.net[3].state_dict(), type(model.net[3].bias).__name__, model.net[3].bias.data)


class Chain(nn.Module):
    def __init__(self, *blocks):
        super().__init__()
        for index, block in enumerate(blocks):
            self._modules[str(index)] = block

    def forward(self, X):
        for block in self.children():
            X = block(X)
        return X


class Dense(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(inputs, outputs))
        self.fixed = torch.rand((outputs, outputs), requires_grad=False)

    def forward(self, X):
        X = F.relu(torch.mm(torch.matmul(X, self.weight.data), self.fixed) + 1)
        while X.abs().sum() > 1:
            X /= 2
        return X - X.mean()


shared = nn.Linear(3, 3)
inner = nn.Sequential()
for i in range(2):
    inner.add_module(f"block {i}", nn.Sequential(shared, nn.Tanh()))
net = Chain(Dense(6, 3), inner, nn.Linear(3, 2))
print(net, net(X), list(net.state_dict()), inner[0][0].weight is inner[1][0].weight)


def initialise(module):
    if type(module) is nn.Linear:
        print("Init", *next((name, p.shape) for name, p in module.named_parameters()))
        nn.init.uniform_(module.weight, -10, 10)
        module.weight.data *= module.weight.data.abs() >= 5
        nn.init.zeros_(module.bias)


net.apply(initialise)
shared.weight.data[:] += 1
shared.weight.data[0, 0] = 42
nn.init.xavier_uniform_(model.net[1].weight)
model.net[3].weight.data.normal_(0, 0.01)
model.net[3].bias.data.fill_(0)
print(shared.weight[:2], shared.weight.grad is None, model(X))

with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "saved")
    torch.save([X[0], {"y": torch.zeros(2)}], path)
    print(torch.load(path))
    torch.save(model.state_dict(), path)
    clone = Regressor(0.1)
    print(clone.load_state_dict(torch.load(path, map_location=device, weights_only=True)))
    print(clone.eval()(X) == model(X))

prices = torch.exp(X.sum(1, keepdim=True))
for algorithm, options in (
    (torch.optim.SGD, {"lr": 0.005, "momentum": 0.9}),
    (torch.optim.Adagrad, {"lr": 0.1}),
    (torch.optim.RMSprop, {"lr": 0.01, "alpha": 0.9}),
    (torch.optim.Adadelta, {"rho": 0.9}),
    (torch.optim.Adam, {"lr": 0.05}),
):
    net = nn.Sequential(nn.Linear(6, 1))
    trainer = algorithm(net.parameters(), **options)
    scheduler = lr_scheduler.MultiStepLR(trainer, milestones=[3, 6], gamma=0.5)
    for _ in range(8):
        trainer.zero_grad()
        nn.MSELoss(reduction="none")(net(X), prices).mean().backward()
        trainer.step()
        if scheduler.__module__ == lr_scheduler.__name__:
            scheduler.step()
    clipped = torch.clamp(net(X), 1, float("inf"))
    error = torch.sqrt(F.mse_loss(torch.log(clipped), torch.log(prices)))
    print(algorithm.__name__, error.item(), scheduler.get_last_lr()[0])
