"""In the style of the makemore notebooks: from counting bigrams to an MLP with batch norm."""

import matplotlib.pyplot as plt
import torch
import torch.nn.functional as F

text = "ada ben cora dan edna fred gail hank ida jean karl lena milo nora omar pia rene sara"
words = text.split()
stoi = {s: i for i, s in enumerate([".", *sorted(set("".join(words)))])}
itos = {i: s for s, i in stoi.items()}
V = len(stoi)

N = torch.zeros((V, V), dtype=torch.int32)
contexts, targets = [], []
for w in words:
    context = [0] * 4
    for ch in w + ".":
        N[context[-1], stoi[ch]] += 1
        contexts.append(context)
        targets.append(stoi[ch])
        context = [*context[1:], stoi[ch]]
X, Y = torch.tensor(contexts), torch.tensor(targets)
P = (N + 1).float()
P /= P.sum(1, keepdims=True)
print(N[0], N[1, 0].item(), f"{-torch.log(P[X[:, -1], Y]).mean()=}", X.shape, X.dtype)
plt.imshow(N, cmap="Blues")

g = torch.Generator().manual_seed(2147483647)
W = torch.randn((V, V), generator=g, requires_grad=True)
for _ in range(5):
    counts = (F.one_hot(X[:, -1], num_classes=V).float() @ W).exp()
    probs = counts / counts.sum(1, keepdims=True)
    loss = -probs[torch.arange(Y.nelement()), Y].log().mean() + 0.01 * (W**2).mean()
    W.grad = None
    loss.backward()
    W.data += -10 * W.grad
print(loss.item())


class Linear:
    def __init__(self, fan_in, fan_out):
        self.weight = torch.randn((fan_in, fan_out), generator=g) / fan_in**0.5

    def __call__(self, x):
        self.out = x @ self.weight
        return self.out

    def parameters(self):
        return [self.weight]


class BatchNorm:
    def __init__(self, dim):
        self.training = True
        self.gain, self.bias = torch.ones(dim), torch.zeros(dim)
        self.mean, self.var = torch.zeros(dim), torch.ones(dim)

    def __call__(self, x):
        mean, var = self.mean, self.var
        if self.training:
            dim = 0 if x.ndim == 2 else (0, 1)
            mean, var = x.mean(dim, keepdim=True), x.var(dim, keepdim=True, unbiased=True)
            with torch.no_grad():
                self.mean, self.var = 0.9 * self.mean + 0.1 * mean, 0.9 * self.var + 0.1 * var
        self.out = torch.tanh(self.gain * (x - mean) / torch.sqrt(var + 1e-5) + self.bias)
        return self.out

    def parameters(self):
        return [self.gain, self.bias]


C = torch.randn((V, 3), generator=g)
layers = [Linear(12, 20), BatchNorm(20), Linear(20, V)]
with torch.no_grad():
    layers[-1].weight *= 0.1
parameters = [C] + [p for layer in layers for p in layer.parameters()]
for p in parameters:
    p.requires_grad = True
print(sum(p.nelement() for p in parameters), torch.cat(torch.unbind(C[X], 1), 1).shape)


def forward(x):
    x = C[x].view(x.shape[0], -1)
    for layer in layers:
        x = layer(x)
    return x


rates, history, ratios = 10 ** torch.linspace(-1, -0.3, 20), [], []
for i in range(20):
    ix = torch.randint(0, X.shape[0], (16,), generator=g)
    loss = F.cross_entropy(forward(X[ix]), Y[ix])
    for layer in layers:
        layer.out.retain_grad()
    for p in parameters:
        p.grad = None
    loss.backward()
    for p in parameters:
        p.data += -rates[i] * p.grad
    history.append(loss.log10().item())
    with torch.no_grad():
        ratios.append([((0.1 * p.grad).std() / p.data.std()).log10().item() for p in parameters])
print(torch.tensor(history).view(-1, 5).mean(1), ratios[-1])
t = layers[1].out
print(f"mean {t.mean():+.3f}, std {t.std():.3f}, saturated {(t.abs() > 0.97).float().mean():.2%}")
print(f"gradient std {t.grad.std():e}", tuple(t.shape))
hy, hx = torch.histogram(t, density=True)
plt.plot(hx[:-1].detach(), hy.detach())
plt.hist(t.view(-1).tolist(), 10)
plt.imshow(t.abs() > 0.99, cmap="gray", interpolation="nearest")
plt.scatter(C[:, 0].data, C[:, 1].data)
plt.plot(rates, history)
plt.close("all")

# Backpropagation by hand, against autograd
logits = forward(X)
top = logits.max(1, keepdim=True).values
counts = (logits - top).exp()
logprobs = (counts * counts.sum(1, keepdims=True) ** -1).log()
for t in (logits, top, logprobs):
    t.retain_grad()
n = len(Y)
(-logprobs[range(n), Y].mean()).backward()
dlogprobs = torch.zeros_like(logprobs)
dlogprobs[range(n), Y] = -1.0 / n
dlogits = F.softmax(logits, 1)
dlogits[range(n), Y] -= 1
dlogits /= n
print(torch.all(dlogprobs == logprobs.grad).item(), torch.allclose(dlogits, logits.grad, atol=1e-7))
print(F.one_hot(logits.max(1).indices, num_classes=V).sum(0), top.grad.abs().max().item() < 1e-7)


@torch.no_grad()
def sample():
    layers[1].training = False
    print(F.cross_entropy(forward(X), Y).item())
    probs = F.softmax(forward(torch.tensor([[0] * 4])), dim=1)
    return itos[torch.multinomial(probs, num_samples=1, replacement=True, generator=g).item()]


print(sample() in stoi)
