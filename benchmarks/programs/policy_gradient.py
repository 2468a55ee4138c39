"""REINFORCE with a learnt baseline: keep a drifting ball near the top of a hill."""

import random
import sys

import torch
import torch.nn as nn
import torch.nn.functional as F
from torch.distributions import Categorical

EPISODES = int(sys.argv[1]) if sys.argv[1:] else 40
torch.manual_seed(0)
random.seed(0)


class Agent(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Linear(2, 128)
        self.actor = nn.Linear(128, 3)
        self.critic = nn.Linear(128, 1)

    def forward(self, state):
        hidden = F.relu(self.body(state))
        return F.softmax(self.actor(hidden), dim=-1), self.critic(hidden)


agent = Agent()
optimizer = torch.optim.Adam(agent.parameters(), lr=1e-2)
for episode in range(EPISODES):
    place, speed = random.uniform(-0.2, 0.2), 0.0
    log_probs, values, rewards = [], [], []
    while abs(place) < 1 and len(rewards) < 60:
        probs, value = agent(torch.tensor([place, speed]))
        choice = Categorical(probs)
        action = choice.sample()
        log_probs.append(choice.log_prob(action))
        values.append(value)
        speed += 0.02 * place + 0.01 * (action.item() - 1)
        place += speed
        rewards.append(1 - abs(place))

    returns, to_come = [], 0.0
    for reward in reversed(rewards):
        to_come = reward + 0.95 * to_come
        returns.insert(0, to_come)
    returns = torch.tensor(returns)
    returns = (returns - returns.mean()) / (returns.std() + 1e-6)
    values = torch.cat(values)
    loss = -(torch.stack(log_probs) * (returns - values.detach())).sum()
    loss = loss + F.smooth_l1_loss(values, returns, reduction="sum")
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if episode % max(1, EPISODES // 4) == 0:
        print(f"episode {episode}: {len(rewards)} steps, loss {loss.item():.4f}")
