"""One-line programs that must give the same values and gradients in both libraries.

A line is Python: statements parted by `;`, then the expression to compare. `T` is the library,
and the other names are the fresh tensors of `inputs`.
"""

# ruff: noqa: E501

import ast
import copy
import math
import pickle

import numpy as np


def inputs(T):
    rng = np.random.default_rng(0)

    def leaf(*shape):
        return T.tensor(np.asarray(rng.standard_normal(shape), "float32"), requires_grad=True)

    return {
        "x": leaf(3, 4),
        "y": leaf(3, 4),
        "v": leaf(4),
        "c": leaf(2, 3, 4),
        "s": leaf(),
        "e": leaf(0, 4),
        "p": T.tensor([0.2, 0.5, 1.0, 3.0], requires_grad=True),
        "d": T.tensor([1.5, -2.0, 0.0, 2.5], dtype=T.float64, requires_grad=True),
        "odd": T.tensor([math.nan, math.inf, -math.inf, 0.0, -1.5]),
        "i": T.tensor([2, 0, -3, 2]),
        "k": T.tensor([2, 0, 2]),
        "u": T.tensor([200, 0, 3, 100], dtype=T.uint8),
        "m": T.tensor([True, False, True, True]),
    }


def _tensors(T, value):
    if isinstance(value, tuple | list):
        return [tensor for part in value for tensor in _tensors(T, part)]
    return [value] if isinstance(value, T.Tensor) else []


def evaluate(line, T):
    """The line's result, which parts of it require grad, and the gradients of the inputs."""
    given = inputs(T)
    names = {"T": T, "F": T.nn.functional, "np": np, "copy": copy, "pickle": pickle, **given}
    names.update(inf=math.inf, nan=math.nan, grad=T.autograd.grad)
    *statements, last = ast.parse(line).body
    T.manual_seed(5)
    exec(compile(ast.Module(statements, []), "<line>", "exec"), names)
    result = eval(compile(ast.Expression(last.value), "<line>", "eval"), names)
    tracked = [tensor for tensor in _tensors(T, result) if tensor.requires_grad]
    seeds = [np.cos(np.arange(t.numel()) + 0.5).reshape(tuple(t.shape)) for t in tracked]
    if tracked:
        T.autograd.backward(
            tracked, [T.tensor(s).to(t.dtype) for s, t in zip(seeds, tracked, strict=True)]
        )
    return result, len(tracked), {name: tensor.grad for name, tensor in given.items()}


def _lines(text):
    return [line for line in text.splitlines() if line and not line.startswith("#")]


def _each(names, *templates):
    return [template.replace("$", name) for name in names.split() for template in templates]


AGREE = _lines("""
# Creation
T.tensor([]), T.tensor([[], []]), T.tensor(3), T.tensor(True), T.tensor((1, 2.5)), T.tensor(range(3))
T.tensor([np.float32(1), 2.0]), T.tensor([np.float64(1), 2.0]), T.tensor(np.float64(2)), T.tensor([True, 2])
T.tensor([T.tensor(1.0), T.tensor(2.0)]), T.tensor([np.ones(2), np.zeros(2)]), T.tensor([s, s]), T.tensor(x)
T.tensor([1.9, -1.9], dtype=T.long), T.tensor(data=[0, 2], dtype=T.bool), T.tensor([0.1], dtype=T.double)
T.tensor([v[:1], v[1:2]]), T.tensor([[0, s], [x[:1, :1], 1.5]]), T.tensor([d[:1]]), T.tensor((k[:1], k[0]))
h = x * 1; a = T.Tensor(h); a *= 2; h += y; a, h, T.FloatTensor(v), T.Tensor(i), T.Tensor(d)
T.tensor([1], dtype=float), T.tensor([1.5], dtype=int), T.tensor([1.0], device="cpu", requires_grad=True)
a = np.zeros(2); b, z, w = T.from_numpy(a), T.as_tensor(a), T.tensor(a); a += 1; b, z, w
T.as_tensor(x) is x, T.as_tensor(x, dtype=T.float64), T.as_tensor([1, 2]), T.as_tensor(np.ones(2), dtype=T.float)
T.Tensor(), T.Tensor([]), T.Tensor(2, 3).shape, T.Tensor(x.shape).shape, T.Tensor(np.ones(2)), T.Tensor([[1]])
T.FloatTensor([1, 2]), T.LongTensor([1.7]), T.FloatTensor(2, 3).shape, T.LongTensor(np.arange(2)), T.FloatTensor(range(2))
isinstance(x, T.FloatTensor), isinstance(i, T.FloatTensor), i.type(T.FloatTensor), x.type(), x.type("torch.LongTensor")
T.zeros(2, 3), T.zeros((2,)), T.zeros([]), T.zeros(size=(1, 2)), T.ones(0), T.ones(x.shape, dtype=T.int), T.empty(2, 1).shape
T.zeros(np.int64(2), T.tensor(3)), T.full((2,), 1.5), T.full([1], True), T.full(size=(2,), fill_value=1, dtype=T.float)
T.zeros_like(x), T.ones_like(i), T.full_like(i, 2.7), str(T.empty_like(d).dtype), T.ones_like(input=m, dtype=T.float, requires_grad=True)
x.new_zeros(2), i.new_ones((2, 1)), d.new_tensor([1, 2]), T.eye(2, 3), T.eye(n=2, dtype=T.long), T.eye(0)
T.arange(0), T.arange(5, 0, -2), T.arange(3.0), T.arange(1, 2, 0.1), T.arange(end=3), T.arange(start=1, end=4, step=2)
T.arange(4, dtype=T.float32, requires_grad=True), T.arange(T.tensor(3)), T.arange(-8.0, 8.0, 0.1), T.arange(np.int64(2))
T.linspace(-3, 0, 7), T.linspace(0, 1, steps=1), T.linspace(0, 1, 0), T.linspace(0, 10, 4, dtype=T.long), T.linspace(start=0, end=1, steps=3, dtype=T.double)
T.meshgrid(v, p[:2]), T.meshgrid([v, p[:2]], indexing="xy"), T.meshgrid(v, s, p, indexing="ij")
T.finfo(T.float32).eps, T.finfo().max, T.finfo(T.double).tiny, T.pi, T.inf, T.e
# The seeded stream
[T.randn(n, dtype=T.float64) for n in (1, 3, 15, 16, 17, 40)], T.rand(3, dtype=T.float64), T.randn(()), T.randn(0), T.rand(2)
[T.randint(0, 2**n, (3,)) for n in (8, 24, 27, 28, 31, 32, 33, 62)], T.randint(-5, 5, (4,)), T.randint(2**28 - 1, (4,))
T.randint(-(2**62), 2**62 + 5, (4,)), T.randint(high=3, size=(2,)), T.randint(low=1, high=3, size=[2]), T.randint(9, size=(2,), dtype=T.float)
T.randint(3, 9, ()), T.randint(0, 9, (3,), dtype=T.int32), T.randperm(0), T.randperm(1), T.randperm(50), T.randperm(n=4, dtype=T.int32)
T.normal(v.detach(), p.detach()), T.normal(mean=x.detach(), std=0.1), T.normal(1.0, p.detach()), T.normal(T.zeros(5, 4), p.detach())
T.normal(0, 0.01, size=(5, 4), requires_grad=True), T.normal(2, 3, (3,)), T.normal(0, 1, (20,), dtype=T.double), T.normal(d.detach(), 2.0)
T.empty(5).uniform_(), T.empty(20).uniform_(-2, 3), T.empty(3, dtype=T.double).uniform_(1, 2), T.empty(2).uniform_(to=5)
T.empty(3).normal_(), T.empty(4, 5).normal_(1, 2), T.empty(3, dtype=T.double).normal_(mean=1, std=0.1), T.zeros(4, 6)[1].normal_()
T.zeros(4, 6)[:, ::2].uniform_(), T.rand(1)
T.rand_like(x), T.randn_like(c), T.randn_like(d), T.rand_like(i, dtype=T.float), T.randn(size=(2,), requires_grad=True)
g = T.Generator().manual_seed(2147483647); T.randn((27, 2), generator=g), T.randint(0, 99, (4,), generator=g), T.randperm(5, generator=g), g.initial_seed()
T.rand(2, generator=T.Generator()), T.rand(2, generator=T.manual_seed(-1)), T.rand(2, generator=T.random.manual_seed(2**40 + 1)), T.initial_seed()
T.manual_seed(3.0); T.rand(1)
T.bernoulli(T.tensor([0.0, 1.0])), T.empty(2).bernoulli_(1), T.multinomial(T.eye(3), 1), T.multinomial(T.tensor([0.0, 2.0]), num_samples=3, replacement=True)
T.eye(3).multinomial(1), T.eye(2).bernoulli()
# Dtypes and devices
x.double(), x.long(), d.float(), d.int(), d.bool(), m.float(), u.float() / 255, x.to(T.float64), x.to(d), x.type(T.int64), x.type_as(i)
x.to("cpu") is x, x.cpu() is x, x.float() is x, x.to(device="cpu", dtype=T.double), x.to("cpu", T.double), x.to(x.device, non_blocking=True), x.to(T.float, copy=True) is x
str(x.device), x.device.type, x.device == T.device("cpu"), repr(x.device), x.is_cuda, str(T.float), T.long == T.int64, x.dtype.is_floating_point
x + d, x.data + d.data[0], s + d[0], i + s, i.int() + i[0], u + i, u + 100, u * 0.5, u - u.flip(0), m + m, m * m, m + 1, m * 2.5, m + u, i + True, i + d[0]
u.sum(), m.sum(), m.cumsum(0), i.int().sum(0), i.sum(dtype=T.float), i.mean(dtype=T.float), x.sum(dtype=T.double), u.max(), m.max(), u.argmax()
1 - u, -u
# Arithmetic
x.data // 0.3, x % 0.3, 2 // p.data, 2 % p.data, x % p, i // 2, i % -2, 7 // i[2:], -7 % i[2:], i // 0.5, i / 0
i**2, 2**k, i**0.5, k**k, 2.0**i, p**v, p**-1, p**0.5, d**0, m**2, s**s.detach().round()
T.add(x, v, alpha=2), T.sub(x, 1, alpha=3), T.mul(input=x, other=y), T.div(x, other=p), T.add(1, x), T.mul(2, 3), T.pow(2, x), T.pow(input=p, exponent=v)
T.div(i, 2, rounding_mode="floor"), T.div(i, 2, rounding_mode="trunc"), x.div(0.3, rounding_mode="trunc"), T.multiply(x, y), T.divide(x, p), T.subtract(x, y), +x
T.matmul(input=x, other=v), T.mm(x, mat2=y.T), T.mv(x, vec=v), T.dot(v, p), T.outer(v, vec2=p), T.bmm(c, c.mT), e @ x.T, e.T @ e, i @ i, c @ v
a = np.arange(4.0, dtype="float32"); x.detach() + a, x.detach() * a.astype("float64"), np.float32(2) * x, np.int64(2) - x, x > np.float64(0), np.float64(2) ** x
x == y, x != 0, i < 0.5, 1 >= i, T.eq(i, other=2), T.ne(input=i, other=i), x.gt(v), T.le(x, s), x == None, x != "a", odd == odd, p == 0.2, p >= 0.2
m & ~m, m | False, m ^ m, i & 1, ~i, T.logical_and(i, m), T.logical_or(d, m), T.logical_not(i), True & m
T.equal(x, x), T.equal(x, y), T.equal(x, v), T.equal(odd, odd), T.allclose(x, x + 1e-9), T.allclose(x, y, atol=9), T.allclose(odd, odd, equal_nan=True), T.isclose(i, i)
T.isnan(odd), odd.isinf(), T.isfinite(odd), i.isnan(), m.all(), T.any(x > 1, dim=1), (x > 0).all(0, keepdim=True), e.all(), e.any(), odd.all(), s.any(0), (x > 0).any(axis=0)
# Elementwise
T.round(T.tensor([0.5, 1.5, 2.5, -0.5])), x.round(decimals=2), i.round(), m.sign(), u.sign(), abs(x)
x.clamp(min=0), x.clamp(max=0.1), T.clamp(input=x, min=-1, max=1), x.clamp(v, p), x.clamp(1, -1), i.clamp(0, 1), i.clamp(min=0.5), odd.clamp(0, 1), T.clip(x, 0), x.clamp_min(0), x.clamp_max(0), x.clamp(min=s)
T.where(x > 0, x, 0), T.where(m, 1.0, 0), T.where(m, 1, 0), T.where(m, i, v), T.where(condition=m, input=x, other=s), x.where(m, y), T.where(m), T.where(x > 0), T.where(s > 0)
T.maximum(x, v), T.minimum(input=x, other=s), T.maximum(i, v), T.maximum(odd, odd.flip(0)), T.maximum(m, ~m)
x.masked_fill(m, -inf), T.masked_fill(x, x > 0, 2), i.masked_fill(m, 1.5), x.masked_fill(mask=m, value=s), m.nonzero(), (x > 0).nonzero(as_tuple=True)
# Reductions
x.max(1), x.min(dim=0, keepdim=True), T.max(x, y), T.min(x, other=v), x.max(axis=1).values, T.max(input=x, dim=-1).indices, s.max(0), odd.max(), odd.min(0), e.max(1)
T.zeros(2, 3).max(1), T.ones(3).argmin(), odd.argmax(), x.argmax(keepdim=True), x.argmin(axis=0, keepdims=True), x.T.argmax(), s.argmax(0), x.max(T.tensor(0.0))
x.topk(2), T.topk(x, k=1, dim=0, largest=False), v.topk(0), s.topk(1), odd.topk(2), x.sort(), T.sort(x, 0, descending=True).indices, odd.sort(), x.argsort(dim=0), v.argsort(descending=True)
x.var(False), x.var(0, False), x.var(1, True, True), x.var(correction=0), T.std(x, dim=(0, 1), correction=2), x.std(unbiased=False), T.var(c, axis=1, keepdims=True)
x[:1].detach().var(0), x[:1].detach().std(0), s.detach().var(), (x * 0).std(0)
x.norm(), x.norm(1), T.norm(x, p=3, dim=1), x.norm(inf), x.norm(-inf, 0), x.norm("fro"), x.norm(dim=(0, 1), keepdim=True), d.norm(0).detach(), e.norm(), s.norm(), (x * 0).norm(), d.norm(0.5), p.norm(-1)
T.linalg.norm(x), T.linalg.norm(v, 1), T.linalg.norm(v[:, None], 2), T.linalg.norm(x, ord=2, dim=1, keepdim=True), T.linalg.vector_norm(x, 1)
e.logsumexp(0), T.full((2,), -inf).logsumexp(0), odd[1:].logsumexp(0), i.logsumexp(0), c.logsumexp((0, 2), True)
e.softmax(0), e.log_softmax(0), x.softmax(1, dtype=T.double), T.softmax(i, 0, T.float), x.softmax(axis=0), x.cumsum(axis=0), odd.softmax(0)
x.sum([0, 1]), x.sum(()), x.sum(None), x.sum(dim=None, keepdim=True), x.mean(axis=[0], keepdims=True), c.amax((0, 1)), e.mean(0), e.sum(0), x.sum(np.int64(0))
T.histogram(x.detach(), bins=3), T.histogram(v.detach(), 4, range=(-1.0, 1.0), density=True), T.histogram(p.detach(), T.tensor([0.0, 1.0, 5.0])).hist, T.histogram(x.detach()).bin_edges
i.unique(), T.unique(i, return_counts=True), T.unique(i.view(2, 2), return_inverse=True), T.bincount(k), k.bincount(minlength=5)
z = T.full((300_000, 2), 0.1); z[::2] = 0.7; z.sum(0), z.mean(0), z.std(0), z.var(0), z.norm(dim=0), z.cumsum(0)[-1], z.mean(), z.long().sum(0)
# Shapes
c.shape, c.size(), c.size(-1), c.size(dim=1), c.ndim, c.dim(), c.ndimension(), c.numel(), c.nelement(), T.numel(e), c.shape.numel(), repr(c.shape[1:]), repr(c.shape + (1,)), str(s.shape)
x.reshape(-1), x.reshape((2, -1)), T.reshape(x, shape=(4, 3)), x.view(2, 6), x.view([12]), x.view(size=(6, 2)), x.view_as(y.T), s.view(1, 1), v[:1].view(()), e.reshape(4, 0), e.view(-1, 2), x.reshape_as(y.T)
c.flatten(), c.flatten(1), T.flatten(c, start_dim=0, end_dim=1), s.flatten(), e.flatten(), v.flatten() is v
x[:1, None].squeeze(), x[:1, None].squeeze((0, 1)), T.squeeze(x[:1], dim=0), x[:1].squeeze(axis=0), s.squeeze(0), s.unsqueeze(-1), T.unsqueeze(x, dim=2), x.unsqueeze(axis=0)
x.T, v.T, s.t(), T.t(x), c.mT, T.transpose(c, dim0=0, dim1=-1), s.transpose(0, 0), c.permute(2, 0, 1), T.permute(c, (1, 0, 2)), c.permute(dims=[0, 2, 1]), x.flip(0), T.flip(x, dims=(0, 1))
x.T.is_contiguous(), x.T.contiguous().view(-1), x.contiguous() is x, (x.T * 2).is_contiguous(), x.T.clone().is_contiguous(), x[:, ::2].view(-1), x[:, :2].clone().view(-1)
v.expand(3, 4).clone().view(-1), (v.expand(3, 4) * 2).view(-1), x[:, k].view(-1), c.mT.sum(0).view(-1), (x.T @ y).view(-1), T.cat([x.T, y.T]).view(-1), x.T.softmax(0).view(-1), v.expand(3, 4).double().view(-1)
(x.T * y.T).sum().backward(); x.grad.view(-1).clone()
v.expand(2, 4), v.expand((2, -1)), s.expand(2), v.expand_as(x), v[None].expand(0, 4), v.expand(size=(1, 4)), v.repeat(2), x.repeat((2, 1, 2)), s.repeat(3), v.repeat(0), v.repeat_interleave(2), T.repeat_interleave(x, k, dim=0)
T.cat([x, y]), T.cat((x, y), dim=1), T.cat(tensors=[v, i], axis=0), T.cat([T.tensor([]), x]), T.cat([e, x]), T.concat([v, d]), T.cat([m, m]), T.hstack([v, s]), T.hstack([x, y]), T.vstack([v, x])
T.stack([s, s]), T.stack((x, y), dim=-1), T.stack([v, i], axis=1), T.stack([e, e])
x.split(2), x.split([1, 3], dim=1), T.split(x, split_size_or_sections=3, dim=-1), x.split(split_size=9), e.split(2), x.chunk(2), T.chunk(x, chunks=3, dim=1), e.chunk(2), x.unbind(), T.unbind(c, dim=1), e.unbind()
x.gather(1, k[:, None]), T.gather(input=x, dim=0, index=k[None]), v.gather(0, k), s.gather(0, k[1]), x.index_select(1, k), T.index_select(x, 0, k[0]), T.diag(v), x.diag(), T.diag(m)
T.zeros(3, 3).scatter_(1, k[:, None], 1), x.scatter(1, k[:, None], y.data), x.scatter(1, k[:, None], y[:, :1]), T.scatter(x, 0, k[None], value=2.0), T.zeros(3, 4).index_add_(0, k, x), (x * 1).index_add_(1, k, y[:, :3])
# Indexing
x[1], x[-1, 2], x[1:], x[::2, 1:9], x[5:], x[None], x[..., 0], x[:, None, 1], x[()], x[...], s[None], s[...], x[np.int64(1)], x[k[0]], x[: k[0]], x[True], x[False]
x[[0, 2]], x[[]], x[range(2)], x[k], x[k.int()], x[np.array([1, 1])], x[k, k], x[k[:, None], k], x[:, [1]], x[[0, 1], 2], x[k.view(3, 1)], x[(0, 1), (1, 2)], x[k[:0]], x[[k[0], k[1]]]
x[x > 0], x[:, m], x[[True, False, True]], x[m[:3], 1], x[m[:3].numpy()], c[:, x > 0], s[s > 9], x[m[:3], k[:2]], c[..., m]
c[0, :, k], c[1, ..., k], c[k[1], :, m], c[k % 2, :, 0], c[k % 2, :, k], c[0, None, k], c[:, k, 0], c[:, k, ..., k], c[None, 0, :, k], c[0, k, None, k], c[None][0, :, 1, k]
x[[[0, 1], [1, 2]]]
x[[slice(None), 0]]
h = c * 1; h[0, :, k[:2]] = y[:, :2]; h
h = c.detach().clone(); h[1, :, m] = y[:, :3].detach(); h
h = x * 1; h[0] = 1; h[1, 1:] = s; h[:, m] = p[:3]; h[k[:2], k[:2]] = v[:2]; h[h > 1] = 0; h[..., None, 0] = 2.5; h[2] = v[None]; h
h = x * 1; h[k[:2]] += 1; h[0] *= v; h[h < 0] -= s; h[:, 0] /= 2; h
h = i.clone(); h[0] = 2.9; h[1:3] = T.tensor([1.5, -1.5]); h[3] = True; h
h = T.zeros(3); h[0] = np.float64(2); h[1] = k[0]; h[2] = d[0]; h
h = x * 1; h[:] = v; z = s * 1; z[...] = 3; h, z
# In place
h = x * 1; h.add_(y, alpha=2).sub_(1).mul_(v).div_(p).clamp_(-1, max=1); h
h = p * 1; h **= 2; h %= 0.7; h -= d; h /= s; h
h = i.clone(); h //= 2; h += m; h *= 2; h &= 6; h
(x * 1).zero_(), (x * 1).fill_(s), T.zeros(3, 4).copy_(v), T.zeros(4).copy_(d), i.clone().copy_(p), (x * 1).masked_fill_(m, 0), T.ones(2).fill_(value=3)
(x * 1).relu_(), (x * 1).tanh_(), (x * 1).sigmoid_(), (x * 1).exp_(), (p * 1).sqrt_(), (x * 1).lerp_(y, 0.1), (x * 1).addcmul_(x, y, value=2), (x * 1).addcdiv_(x, p, value=-1)
[getattr(p / 9, name + "_")() for name in "ceil cos erfinv expm1 log1p log2 round rsqrt sign trunc".split()]
[getattr(x.detach().clone(), name + "_")(y.detach()) for name in "eq ne lt le gt ge logical_and logical_or".split()]
(x * 1).triu_(), (x * 1).clamp_max_(0.1), (x * 1).addmm_(x @ y.T, y), (x * 1).detach_()
h = v * 1; h.expand(1, 4).mul_(2); h
h = x * 1; a, b = h[0], h.T; a *= v; b[1] += s; h, a, b
z = T.ones(2).requires_grad_(); z.requires_grad = False; z.requires_grad, T.ones(2).requires_grad_(requires_grad=True)
# Tensor
x.data, x.detach(), T.clone(x), x.data.requires_grad, x.grad, x.grad_fn is None, (x * 1).is_leaf, i.is_leaf, T.is_tensor(x), T.is_tensor(1), T.is_floating_point(i)
x.grad = T.ones(3, 4); x * 2
v.data = T.ones(2, dtype=T.double); v * 2
s.item(), i[0].item(), m[0].item(), x[:1, :1].item(), i.tolist(), s.tolist(), e.tolist(), float(v[:1]), int(p[3]), bool(i[1:2]), [1, 2, 3][k[0]], list(range(k[0])), len(e), 2 in i, 9 in i
f"{p[0]:.3f} {i[0]:3d} {i[0]} {p[1]} {i} {m[0]} {p[0]:>8.1%}", "%.2f %d" % (p[0], i[0]), list(reversed(i)), sorted(i), max(v), sum(x), round(p[0].item(), 2)
np.asarray(i), np.array(x.detach(), dtype="float64"), np.array([p[0].detach(), p[1].detach()]), np.exp(v.detach()), np.concatenate([i, i]), np.allclose(i, i), np.arange(9)[k], np.stack([m, m])
a = i.numpy(); a[0] = 9; i, x.numpy(force=True), np.ones(4) @ v.detach().numpy(), np.argmax(i), np.mean([s.item(), 1])
z = copy.deepcopy(x); z.data += 1; z.is_leaf, z, x.data, copy.copy(i), copy.deepcopy([x.dtype, x.device, x.shape])[2]
a, b = copy.deepcopy([i, i]); a is b, [pickle.loads(pickle.dumps(z)) for z in (x, i, m, s, e, d, x.data.T)], pickle.loads(pickle.dumps(x.dtype)) is T.float32
g = T.Generator().manual_seed(1); T.rand(2, generator=g); T.rand(2, generator=copy.deepcopy(g)), T.rand(2, generator=g)
[repr(z) for z in (x, c, s, e, d, odd, i, u, m, i[:0], m[:0], i[0], x.data * 1e5, x.data * 1e-6, x.data.round(), i.int(), T.zeros(2), T.tensor([1e-3, 10.0]), T.tensor(1e9))]
[str(z) for z in (T.arange(2000), T.arange(3000.0).view(50, 60) / 7, T.rand(40), T.ones(11, 10, 10), T.arange(30).view(2, 15), T.tensor([nan]), T.nn.Parameter(v.data), T.tensor([1.0, 1e4]))]
# autograd
grad((x * v).sum(), [x, v]), grad(outputs=x * 2, inputs=x, grad_outputs=y.data), grad(x.sum(), (x, y), allow_unused=True), grad(x.sum(), y, materialize_grads=True), grad(s, s)
h = x * 2; grad((h * h).sum(), [h, x], create_graph=True), grad([h.sum(), s * 2], [x, s, x], retain_graph=True)
(x * y).sum().backward(inputs=[x]); T.autograd.backward([v * 2, s * s], [p.data, None]); (p * p).backward(gradient=T.ones(4)); 0
(d**3).sum().backward(create_graph=True); z = d.grad; d.grad = None; z
T.autograd.Variable(x.data, requires_grad=True), T.autograd.Variable(x), T.autograd.Variable(i)
T.inference_mode()(lambda: x * 2)(), T.no_grad(lambda: x * 2)(), T.set_grad_enabled(False)(lambda: x * 2)(), T.is_grad_enabled()
J = T.autograd.functional.jacobian; J(T.tanh, x), J(lambda a, b: (a @ b, a.sum()), (x, v)), J(lambda a: a * a, v, create_graph=True), J(lambda a, b: a * 2, (s, v)), J(T.exp, (v,)), J(T.exp, v, vectorize=True)
H = T.autograd.functional.hessian; H(lambda a: (a**3).sum(), x), H(lambda a, b: (a @ b).logsumexp(0), (x, v)), H(T.sum, v), H(lambda a: (a**4).sum()[None], v, create_graph=True)
T.autograd.gradcheck(T.sin, d), T.autograd.gradgradcheck(lambda a, n: (a**n, a.exp()), (d, 3)), T.autograd.gradcheck(lambda a: a.sort(), [d], eps=1e-5, atol=1e-4)
""")
AGREE += _each(
    "exp expm1 log log1p log2 log10 sqrt rsqrt reciprocal square abs neg sign round floor ceil "
    "sin cos tan sinh cosh tanh sigmoid relu",
    "T.$(input=p), x.$(), s.$(), e.$(), d.data.$(), i.$(), odd.$()",
)
AGREE += _each(
    "sum mean var std amax amin argmax argmin logsumexp softmax log_softmax cumsum max min norm",
    "T.$(input=c, dim=1), c.$(dim=-1), x.T.$(dim=0), s.data.$(dim=0), e.$(dim=1), d.$(dim=0)",
)

# Second derivatives where random points never land: zeros, ties, kinks and masked logits.
_AT_ZEROS = """
z.abs() * z; z.relu() ** 2; z.sigmoid(); z.tanh(); z**2; z**3; z**1 * z; z**0 * z; z.square()
F.softplus(z); F.softplus(z, 2, 1); F.logsigmoid(z); F.elu(z) ** 2; F.elu(z, 0.5); F.gelu(z); F.silu(z)
F.leaky_relu(z) ** 2; z.clamp(0, 1) ** 2; z.clamp(min=0) ** 2; T.maximum(z, z.flip(0)) ** 2; T.minimum(z, z * 0) ** 2
z.max() ** 2; z.min() * z; z.amax(0) ** 2; z.max(0).values ** 2; z.logsumexp(0); z.softmax(0); z.log_softmax(0)
z.norm(); z.norm(1) ** 2; z.norm(3); z.norm(inf) ** 2; z.std(); z.var(); z[:2].var(); F.layer_norm(z[:2], (2,))
z ** T.full_like(z, 2); 2**z; (z + 2) ** (z + 3)
F.mse_loss(z, z.flip(0)); F.l1_loss(z, z.data * 0) ** 2; F.huber_loss(z * 0.5, z.data * 0); F.smooth_l1_loss(z, z.data * 0, beta=2.0)
F.huber_loss(z, z.data * 0); F.smooth_l1_loss(z, z.data * 0)
F.binary_cross_entropy_with_logits(z, z.data.abs()); F.binary_cross_entropy(z.sigmoid(), z.data.abs())
F.binary_cross_entropy_with_logits(z, z.sigmoid()); F.binary_cross_entropy_with_logits(z, z.data.abs(), pos_weight=z.data + 2)
F.cross_entropy(z[None], k[:1]); F.cross_entropy(z.masked_fill(z < 0, -inf)[None], k[:1]); z.masked_fill(z < 0, -inf).softmax(0)
z.masked_fill(z < 0, -inf).logsumexp(0); z.masked_fill(z < 0, -inf).log_softmax(0)[:4]; (z * 800).sigmoid(); F.softplus(z * 800); F.elu(z * 800)
"""
AGREE += [
    "z = T.tensor([0.0, 0.0, 1.0, 1.0, -1.0], dtype=T.double, requires_grad=True); "
    f"h = {expression}; (g,) = grad(h, z, T.ones_like(h).cumsum(0), create_graph=True); "
    "g.data, grad(g, z, T.arange(1.0, 6).double())"
    for line in _lines(_AT_ZEROS)
    for expression in line.split("; ")
]

REFUSED = [
    call
    for line in _lines("""
T.tensor([[1], [1, 2]]) | T.tensor("a") | T.tensor([None]) | T.tensor([1], requires_grad=True) | T.from_numpy([1])
T.zeros(-1) | T.zeros(2.0) | T.zeros(2, dtype="float32") | T.arange(0, 5, -1) | T.arange(0, 1, 0) | T.eye(-1)
T.rand(2, dtype=T.long) | T.randint(3, 3, (1,)) | T.randint(0, 5, 3) | T.randint(0, 300, (2,), dtype=T.uint8) | T.normal(0, -1, (2,)) | T.ones(2).uniform_(1, 0)
T.bernoulli(p) | T.multinomial(v, 1) | T.multinomial(p, 5) | T.linspace(0, 1, -1) | T.full((1,), 300, dtype=T.uint8) | T.tensor([nan], dtype=T.long) | T.tensor([300], dtype=T.uint8)
x + k | x @ y | x @ d | x.mm(v) | T.dot(x, x) | s @ s | x + "a" | x + None | x * [1] | i // 0 | i % (i * 0) | i**-1 | m - m | -m | x & x | ~x
i.mean() | i.var() | i.norm() | i.softmax(0) | x.softmax() | x.sum(2) | x.sum((0, 0)) | e.max() | e.max(0) | e.argmax() | v.topk(5) | x.max((0, 1)) | x.sum(0.0)
x.clamp() | T.where(v, x, y) | T.where(m, x) | x.masked_fill(v, 0) | T.exp(2.0) | T.sum([1])
x.view(5) | x.T.view(-1) | x.reshape(-1, -1) | x.reshape(-2, 4) | x.reshape(6.0, 2) | e.reshape(0, -1) | c.t() | c.permute(0, 1) | c.permute(0, 0, 1) | x.unsqueeze(3) | x.size(2) | s.size(0)
x.expand(6, 4) | x.expand(4) | v.expand(-1, 4) | x.repeat(2) | v.repeat(-1) | c.flatten(2, 1) | x.split([1, 1]) | x.split(0) | x.chunk(0) | s.unbind()
T.cat([]) | T.cat(x) | T.cat([x, v]) | T.cat([s, s]) | T.cat([x, y.T]) | T.stack([x, v]) | T.stack([1, 2]) | x.gather(1, k) | v.gather(0, i) | v.gather(0, p) | v.gather(0, m) | x.index_select(0, i) | x.index_select(1, m)
x[3] | x[0, 0, 0] | x[1.0] | x[v] | x[::-1] | x[m] | x[k + 1] | x[k, i] | s[0] | x["a"] | c[0, 0, 0, k] | x[:1.5]
x.add_(1) | x[0].zero_() | x.T.mul_(2) | x.normal_() | i.div_(2) | (v * 1).add_(x) | i.exp_() | m.add_(1) | (v * 1).expand(2, 4).add_(1) | T.ones(2).copy_(v) | T.ones(2).fill_(T.ones(2)) | i.normal_() | i.fill_(nan) | u.fill_(300) | (v * 1).clamp_(x)
x.item() | float(v) | bool(e) | len(s) | list(s) | [1][s] | x.numpy() | np.asarray(x) | copy.deepcopy(x * 1) | (x * 1).requires_grad_(False) | f"{v:.2f}"
x.backward() | i.sum().backward() | grad(x.sum(), y) | grad(x.sum(), i) | grad(x, x) | i.retain_grad() | i.register_hook(print) | setattr(x, "grad", v) | setattr(x, "data", 1)
T.autograd.functional.hessian(T.exp, v) | T.autograd.functional.jacobian(lambda a, b: a * 2, (v, p), strict=True) | T.autograd.gradcheck(T.exp, d.data)
""")
    for call in line.split(" | ")
]
