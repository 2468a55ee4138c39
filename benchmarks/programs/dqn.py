"""Deep Q-learning with a replay buffer and a target net: walk to the corner of a grid."""

import random
import sys
from collections import deque

import torch
from torch import nn, optim

STEPS = int(sys.argv[1]) if sys.argv[1:] else 400
SIDE, BATCH = 5, 64
MOVES = [(0, 1), (1, 0), (0, -1), (-1, 0)]
torch.manual_seed(0)
random.seed(0)


def network():
    return nn.Sequential(
        nn.Linear(2, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, len(MOVES))
    )


def observe(cell):
    return torch.tensor(cell, dtype=torch.float32).unsqueeze(0) / SIDE


online, target = network(), network()
target.load_state_dict(online.state_dict())
optimizer = optim.AdamW(online.parameters(), lr=1e-3)
criterion = nn.SmoothL1Loss()
memory = deque(maxlen=1000)


def learn():
    columns = zip(*random.sample(memory, BATCH), strict=True)
    states, actions, rewards, next_states, ended = [torch.cat(column) for column in columns]
    q = online(states).gather(1, actions).squeeze(1)
    with torch.no_grad():
        best = target(next_states).max(1).values
        best[ended] = 0.0
    loss = criterion(q, rewards + 0.9 * best)
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_value_(online.parameters(), 10)
    optimizer.step()
    with torch.no_grad():
        for slow, fast in zip(target.parameters(), online.parameters(), strict=True):
            slow.copy_(0.01 * fast + 0.99 * slow)
    return loss.item()


cell, arrivals = (0, 0), 0
for step in range(BATCH + STEPS):
    state = observe(cell)
    if random.random() < max(0.1, 1 - step / 300):
        action = torch.tensor([[random.randrange(len(MOVES))]])
    else:
        with torch.no_grad():
            action = online(state).argmax(dim=1, keepdim=True)
    move = MOVES[action.item()]
    cell = tuple(min(max(c + d, 0), SIDE - 1) for c, d in zip(cell, move, strict=True))
    arrived = cell == (SIDE - 1, SIDE - 1)
    reward = torch.tensor([1.0 if arrived else -0.05])
    memory.append((state, action, reward, observe(cell), torch.tensor([arrived])))
    if arrived:
        cell, arrivals = (0, 0), arrivals + 1
    if step >= BATCH:
        loss = learn()
        if step % max(1, STEPS // 4) == 0:
            print(f"step {step}: loss {loss:.5f}, arrivals {arrivals}")
