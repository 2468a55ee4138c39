"""In the style of beginners' courses: a table, a Dataset class, validation and a checkpoint."""

import copy
import io
from collections import OrderedDict

import numpy as np
import torch
import torch.nn as nn
import torch.optim as optim
from torch.optim.lr_scheduler import ReduceLROnPlateau
from torch.utils.data import Dataset, random_split
from torch.utils.data.dataloader import DataLoader
from torch.utils.data.sampler import SubsetRandomSampler

torch.manual_seed(3)
torch.cuda.manual_seed_all(3)
torch.backends.cudnn.deterministic = True
rng = np.random.default_rng(3)
device = torch.accelerator.current_accelerator().type if torch.accelerator.is_available() else "cpu"


class Table(Dataset):
    def __init__(self, n):
        self.x = rng.normal(size=(n, 5)).astype(np.float32)
        self.town = torch.LongTensor(rng.integers(0, 4, n))
        self.y = (self.x[:, 0] * self.x[:, 1] > 0).astype(int) + (self.x[:, 2] > 1)

    def __len__(self):
        return len(self.y)

    def __getitem__(self, index):
        if torch.is_tensor(index):
            index = index.tolist()
        return {"x": self.x[index], "town": self.town[index], "y": self.y[index]}


class Net(nn.Module):
    def __init__(self):
        super(Net, self).__init__()  # noqa: UP008
        self.embeddings = nn.ModuleList([nn.Embedding(4, 2, padding_idx=0)])
        self.body = nn.Sequential(
            OrderedDict(
                [
                    ("fc1", nn.Linear(7, 16, bias=False)),
                    ("norm", nn.BatchNorm1d(16)),
                    ("relu", nn.ReLU(inplace=True)),
                    ("fc2", nn.Linear(16, 3)),
                    ("output", nn.LogSoftmax(dim=1)),
                ]
            )
        )
        for m in self.modules():
            if isinstance(m, nn.Linear):
                nn.init.kaiming_normal_(m.weight.data, nonlinearity="relu")

    def forward(self, x, town):
        return self.body(torch.cat([x, *[e(town) for e in self.embeddings]], 1))


train, valid = random_split(Table(150), [0.8, 0.2], generator=torch.Generator().manual_seed(42))
train_loader = DataLoader(train, batch_size=25, sampler=SubsetRandomSampler(list(range(10, 120))))
valid_loader = DataLoader(valid, batch_size=16, num_workers=0)
model = Net().to(device)
print(model, sum(p.numel() for p in model.parameters() if p.requires_grad))
criterion = nn.NLLLoss(weight=torch.FloatTensor([1, 1, 2]))
optimizer = optim.AdamW(filter(lambda p: p.requires_grad, model.parameters()), lr=0.03)
scheduler = ReduceLROnPlateau(optimizer, "min", factor=0.5, patience=0, threshold=0.2)
best, lowest = None, np.inf
for epoch in range(4):
    model.train()
    running = 0.0
    for i, batch in enumerate(train_loader, 0):
        loss = criterion(model(batch["x"].to(device, non_blocking=True), batch["town"]), batch["y"])
        (loss / 2).backward()
        if i % 2 or i + 1 == len(train_loader):
            nn.utils.clip_grad_norm_(model.parameters(), max_norm=1.0)
            optimizer.step()
            optimizer.zero_grad()
        running += loss.item() * batch["x"].size(0)

    model.eval()
    confusion, losses, accuracy, predictions = torch.zeros(3, 3), [], 0, []
    with torch.inference_mode():
        for batch in valid_loader:
            output, labels = model(batch["x"], batch["town"]), batch["y"]
            losses.append(criterion(output, labels))
            _, predicted = torch.max(output.data, 1)
            top_p, top_class = torch.exp(output).topk(1, dim=1)
            equals = top_class == labels.view(*top_class.shape)
            accuracy += torch.mean(equals.type(torch.FloatTensor))
            predictions.extend(predicted.cpu().numpy())
            for t, p in zip(labels.view(-1), predicted.view(-1), strict=True):
                confusion[t.long(), p.long()] += 1
    valid_loss = torch.stack(losses).mean()
    scheduler.step(valid_loss)
    if valid_loss < lowest:
        best, lowest = copy.deepcopy(model.state_dict()), valid_loss
    print(f"{epoch} {running / len(train_loader.sampler):.4f} {valid_loss:.4f} {accuracy / 2:.3f}")
print(confusion.diag() / confusion.sum(1), np.bincount(predictions), torch.bincount(labels))
print(torch.unique(labels, return_counts=True), optimizer.param_groups[0]["lr"])

file = io.BytesIO()
torch.save({"epoch": epoch, "model": best, "optimizer": optimizer.state_dict(), "loss": loss}, file)
file.seek(0)
checkpoint = torch.load(file, map_location=lambda storage, location: storage)
model.load_state_dict(checkpoint["model"])
optimizer.load_state_dict(checkpoint["optimizer"])
for name in model.state_dict():
    print(name, "\t", model.state_dict()[name].size())
print(checkpoint["loss"], optimizer.state_dict()["state"][0]["step"])
