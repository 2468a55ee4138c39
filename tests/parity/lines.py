"""Lines of tensor code for test_functions.py, over the tensors that four_ways.py names."""


def _lines(text):
    return text.strip().splitlines()


# To second order, in float16, under vmap and compiled.
EVERYWHERE = _lines("""
x.prod(), T.prod(c, 1), c.prod(-1, keepdim=True), s.prod(), s.prod(0), c.prod(axis=0)
zeros.prod(), zeros.prod(0), zeros.prod(1), empty.prod(0), empty.prod(1), empty.prod()
T.cumprod(x, 0), c.cumprod(1), (tall[:11] / 2).cumprod(0), s.cumprod(0), empty.cumprod(0)
zeros.cumprod(0), zeros.cumprod(1)
T.trunc(x * 3), T.frac(x * 3), T.exp2(x), T.deg2rad(x), T.rad2deg(x)
T.erf(x), T.erfc(x), T.erfinv(p), s.erf()
T.lgamma(p + 20), T.digamma(p + 20), (s + 20).lgamma()
T.asin(p), T.acos(p), T.atan(x), T.atanh(p), T.asinh(x), T.acosh(p + 1), T.atan2(x, v)
T.logit(p), T.logit(x, eps=0.1)
T.logaddexp(x, v), T.logaddexp(x * 50, y), ties.logaddexp(ties[1])
T.xlogy(x, p), T.xlogy(2, p), T.xlogy(x, 3.0)
T.fmod(x * 3, v), x.fmod(0.75), x.fmod(-0.75), zeros.fmod(2)
T.lerp(x, y, 0.3), x.lerp(v, 0.8), T.lerp(x, y, p), x.lerp(y, 1.0)
T.addcmul(x, y, v, value=0.5), T.addcdiv(x, y, p, value=2)
T.addmm(v, x.T, y), T.addmm(s, x, y.T, beta=0.5, alpha=2), T.baddbmm(v, c.mT, c, beta=0)
T.nan_to_num(x), T.nansum(holes, 1), holes.nanmean(0), holes.nansum(), holes.nan_to_num(2)
T.median(x), *x.median(0), *T.median(c, -1, True), s.median(), *s.median(0)
ties.median(), *ties.median(1), *ties.median(0)
*T.kthvalue(x, 2), *c.kthvalue(1, 0, True)
T.quantile(x, 0.3), x.quantile(0.5, 1), c.quantile(T.tensor([0, 0.4, 1]).to(c), 1, True)
x.quantile(p[0], 0), x.quantile(s, keepdim=True), s.quantile(0.2)
*[x.quantile(0.4, 1, interpolation=way) for way in ("lower", "higher", "midpoint", "nearest")]
T.count_nonzero(zeros), zeros.count_nonzero(1), zeros.count_nonzero((0, 1))
T.diff(x), x.diff(2, 0), x.diff(0), x.diff(9), x.diff(prepend=y[:, :1], append=y)
T.trace(x), x.T.trace(), T.dist(x, y), x.dist(y, 3)
T.cov(x), v.cov(), x.cov(correction=0), T.corrcoef(x).triu(1)
T.einsum("ij,kj->ik", x, y), T.einsum("ij,ij", x, y), T.einsum("ij,j", [x, v])
T.einsum("bij,bkj->bki", c, c), T.einsum("...j,j->...", c, v), T.einsum("...ij,...kj", c, x)
T.einsum("ii", x[:, :3]), T.einsum("ii->i", x[:, :3]), T.einsum("bjj->jb", c[..., :3])
T.einsum("ba", x), T.einsum("ij->", x), T.einsum("i , j -> j i", v, x[0]), T.einsum(",i", s, v)
T.einsum("bi,oij,bj->bo", x.T, c, y.T @ x), T.einsum("ij,ij->i", x, y[:, :1])
T.einsum("ij,ij->ij", x, y[:1]), T.einsum("...i->i", c), T.einsum("ij,jk", empty, x)
T.roll(x, 1), x.roll(-5, 1), c.roll((1, 2), (0, -1)), x.roll(0, 0), empty.roll(1, 0), s.roll(1)
T.tril(x), T.triu(x), c.tril(-1), c.triu(2), x.T.tril(9), empty.triu()
T.movedim(c, 0, -1), c.movedim((0, 1), (2, 0)), T.swapaxes(c, 0, 2), s.movedim(0, 0)
T.tile(x, (2,)), v.tile(2, 3), s.tile((2,)), T.ravel(x.T), s.ravel()
T.unflatten(x, 1, (2, -1)), c.unflatten(-3, (1, 2)), empty.unflatten(1, (-1, 1))
T.narrow(x, 1, 1, 2), x.narrow(0, -2, 2), x.narrow(0, 3, 0), T.select(c, 1, -1)
T.diagonal(x), x.diagonal(2), x.diagonal(-1), c.diagonal(1, 2, 0), x.diagonal(7)
T.diag_embed(x), v.diag_embed(-2), x.diag_embed(1, 2, 0), T.diag(v, 1), x.diag(-1), v.diag()
T.broadcast_to(v, (2, 4)), *T.broadcast_tensors(x[:, :1], v, s)
T.take_along_dim(x, i, 1), x.take_along_dim(i[:1], 1), x.take_along_dim(i), T.take(x, i - 2)
x.take_along_dim(x.argsort(0), 0), x[:1].take_along_dim(i - 4, -1)
T.scatter_add(x, 1, i, y[:, 1:]), x.scatter_add(0, i % 3, y[:, 1:]), v.scatter_add(0, i[0], v[1:])
T.bucketize(x, v.sort().values), T.bucketize(ties, ties[0].sort().values, right=True)
T.searchsorted(ties.sort().values, ties), T.searchsorted(ties.sort().values, ties, side="right")
T.searchsorted(v, x, sorter=v.argsort(), out_int32=True), T.searchsorted(v.sort().values, 0.1)
""")

# PyTorch's second derivative of these is missing or has few digits, or they hold NaN.
FIRST_ORDER = _lines("""
T.cdist(x, y), T.cdist(c, x, 1), T.cdist(x, y, INF), T.cdist(x, y, 3), T.cdist(x, x)
T.cdist(tall, x), T.cdist(c, tall), T.cdist(tall, x, compute_mode="donot_use_mm_for_euclid_dist")
T.lgamma(p), T.lgamma(-p), T.digamma(p + 1)
holes.median(), *holes.median(1)
wild.nan_to_num(), wild.nan_to_num(1, 2, 3)
""")

# The shape of the result depends on values.
EAGER = _lines("""
T.masked_select(x, m), x.masked_select(m[0]), v.masked_select(m), s.masked_select(s > 0)
""")

VALUES = _lines("""
[f(wild) for f in (T.erf, T.erfc, T.erfinv, T.asin, T.acos, T.atan, T.atanh, T.asinh, T.acosh)]
[f(wild) for f in (T.trunc, T.exp2, T.logit, T.frac)], wild[3:].lgamma(), wild[3:].digamma()
[f(wild[:, None], wild) for f in (T.logaddexp, T.atan2, T.fmod, T.xlogy)]
wild.prod(), wild[1:].cumprod(0), wild.count_nonzero(), wild.diff(), wild.expand(9, 9).tril()
holes.quantile(0.3, 1), empty.median(), wild.diag_embed(), T.bucketize(wild, T.tensor([-1, 1]))
T.searchsorted(x.sort().values, holes), T.searchsorted(empty[:, 0], v), T.cdist(empty, x.T)
T.addmm(wild[:4], x.T, y, beta=0), x.lerp(y, 1.0) == y, x.lerp(y, T.ones(4)) == y
n.prod(), n.prod(0), n.cumprod(1), m.prod(), n.prod(dtype=T.float64), x.cumprod(0, dtype=T.float64)
n.prod(1, dtype=T.int32), n.cumprod(0, dtype=T.int16), n.median(), n.median(1), n.trace()
n.trunc(), n.exp2(), n.erf(), n.atan(), n.atan2(n.T[0, 0]), n.abs().lgamma(), n.nan_to_num()
n.fmod(3), n.fmod(-3), n.fmod(2.5), n.byte().fmod(3), T.floor_divide(n, 2), x.floor_divide(0.3)
n.diff(), m.diff(), m.tril(), n.triu(), m.roll(1), m.diagonal(), m[0].diag_embed(), n.cov()
T.einsum("ij,kj", n, n), T.einsum("ij->i", n), T.logical_xor(m, n), n.scatter_add(1, i, n)
T.bucketize(n, T.tensor([-0.5, 2.0])), T.bucketize(2.5, T.arange(5)), T.bucketize(x, T.arange(3))
list(T.broadcast_shapes((3, 1), 4, ())), x.T.diag_embed().is_contiguous(), x.T.tril().view(-1)
x.diagonal().zero_(), x, y.T[1:].diagonal(1).add_(1), y, c.diagonal(0, 0, 2).fill_(3), c
x.narrow(1, 1, 2).zero_(), x, y.movedim(0, 1)[0].zero_(), y, p.diag().zero_(), p
T.add(x, y, out=p) is p, p, T.matmul(x, y.T, out=T.empty(0)), T.exp(x, out=x), T.neg(v, out=None)
T.sum(x, 0, out=v), T.mul(x, 2, out=y.double()), T.gt(x, 0, out=m), T.add(v, 1, out=y[1]), y
T.max(x, 0, out=(v, T.zeros(4).long())).indices, v, T.bucketize(x, v.sort()[0], out=n.long())
T.zeros(3, 4, out=n), n, T.randn(4, out=v.double()), T.arange(4, out=v), T.eye(2, out=T.empty(0))
""")

REFUSED = _lines("""
x.cumprod()
x.prod(2)
empty.median(0)
x.kthvalue(5)
x.quantile(1.5)
n.quantile(0.5)
empty.quantile(0.5)
x.quantile(0.5, interpolation="cubic")
s.diff()
c.trace()
n.fmod(0)
T.addmm(c, x, y.T @ y)
T.cdist(x, y.T)
T.cdist(v, v)
T.einsum("ij,jk", x, y)
T.einsum("ii", x)
T.einsum("i", x)
T.einsum("ij->k", x)
T.einsum("ij->ii", x)
T.einsum("ij,jk", x)
T.einsum("i1", x)
x.roll((1, 2), 0)
v.tril()
v.diagonal()
x.diagonal(0, 1, 1)
c.movedim((0, 0), (1, 2))
x.unflatten(1, (3, -1))
x.narrow(1, 3, 2)
T.broadcast_tensors(x, y.T)
x.masked_select(n)
x.take_along_dim(i[0], 1)
x.scatter_add(1, i, y[:, :2])
x.scatter_add(1, i + 1, y)
T.searchsorted(x, v)
T.bucketize(v, x)
T.add(x, 1, out=T.zeros(3, 4))
T.add(x.detach(), 1, out=y)
T.add(x.detach(), 1, out=n)
x.sum(out=s)
""")

IN_KERNELS = _lines("""
np.prod(x) + x.prod(1, keepdims=True) + np.prod(x[:0], 0) + np.prod(x, (1, 0))
np.cumprod(x, 1) + x.cumprod(0) + np.cumprod(x)[:5]
np.einsum("ij,kj->ik", x, x) + np.einsum("ii", x[:, :3]) + np.einsum("ij,j", x, x[0])
np.tile(x, (2, 1, 2)) + np.repeat(x, 2, 1) + x.repeat(2)[:10]
np.diag(x[0], 1)[:3, :3] + np.diag(x) + np.diag(x, -2)
np.tril(x, 1) - np.triu(x, -1) + np.roll(x, 2, 1) + np.roll(x, 4)
np.arcsinh(x) + np.arccosh(1 + x * x)
""")
