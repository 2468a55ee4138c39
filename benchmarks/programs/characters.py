"""A character model of made-up words, with a Dataset written by hand and a bigram baseline."""

import random
import sys

import torch
import torch.nn as nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset

EPOCHS = int(sys.argv[1]) if sys.argv[1:] else 3
CONTEXT = 4
torch.manual_seed(0)
random.seed(0)
syllables = [c + v for c in "bdgklmnprst" for v in "aeiou"]
words = ["".join(random.choices(syllables, k=random.randint(2, 4))) for _ in range(800)]
letters = [".", *sorted(set("".join(words)))]
number = {letter: i for i, letter in enumerate(letters)}


class Windows(Dataset):
    def __init__(self, words):
        contexts, targets = [], []
        for word in words:
            context = [0] * CONTEXT
            for letter in word + ".":
                contexts.append(context)
                targets.append(number[letter])
                context = [*context[1:], number[letter]]
        self.x, self.y = torch.tensor(contexts), torch.tensor(targets)

    def __len__(self):
        return len(self.y)

    def __getitem__(self, i):
        return self.x[i], self.y[i]


data = Windows(words)
counts = torch.ones(len(letters), len(letters))
for word in words[:200]:
    for a, b in zip("." + word, word + ".", strict=True):
        counts[number[a], number[b]] += 1
bigram = counts / counts.sum(1, keepdim=True)
print(f"bigram loss {-bigram[data.x[:, -1], data.y].log().mean():.4f}")

model = nn.Sequential(
    nn.Embedding(len(letters), 16),
    nn.Flatten(),
    nn.Linear(16 * CONTEXT, 128, bias=False),
    nn.BatchNorm1d(128),
    nn.Tanh(),
    nn.Linear(128, len(letters)),
)
for epoch in range(EPOCHS):
    right = 0
    for x, y in DataLoader(data, batch_size=64, shuffle=True, drop_last=True):
        logits = model(x)
        loss = F.cross_entropy(logits, y)
        model.zero_grad()
        loss.backward()
        with torch.no_grad():
            for p in model.parameters():
                p -= 0.1 * p.grad
        right += (logits.argmax(dim=1) == y).sum().item()
    print(f"epoch {epoch}: loss {loss.item():.4f}, accuracy {right / len(data):.3f}")

model.eval()
with torch.no_grad():
    for _ in range(10):
        written = [0] * CONTEXT
        while len(written) == CONTEXT or written[-1] != 0:
            probs = F.softmax(model(torch.tensor([written[-CONTEXT:]])), dim=1)
            written.append(torch.multinomial(probs, num_samples=1).item())
        print("".join(letters[i] for i in written[CONTEXT:]))
