"""The distributions of `numpy.random.Generator`, with its arguments. A parameter may be an array."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

import treadle as td

from . import _dtypes, errors
from ._array import Array, Operand, Shape
from ._checks import require
from ._dtypes import DTypeLike
from ._sampling import Sampler, first_accepted, shape_of_draw

Parameter: TypeAlias = Operand | Sequence[Any]
Size: TypeAlias = Shape | None

_ROUNDS = 24  # For methods that accept each with a probability of at least 0.6.


class Distributions(Sampler):
    def standard_exponential(self, size: Size = None, dtype: DTypeLike = _dtypes.float64) -> Array:
        """Exponential, with mean 1."""
        return -td.log1p(-self._draw("td_random_uniform", dtype, size))

    def exponential(self, scale: Parameter = 1.0, size: Size = None) -> Array:
        """Exponential, with mean `scale`."""
        shape, [scale] = self._parameters("exponential", size, scale=(scale, "non-negative"))
        return self._exponential(shape) * scale

    def lognormal(self, mean: Parameter = 0.0, sigma: Parameter = 1.0, size: Size = None) -> Array:
        """Values whose logarithm is normal, with that mean and standard deviation."""
        shape, [mean, sigma] = self._parameters(
            "lognormal", size, mean=(mean, "real"), sigma=(sigma, "non-negative")
        )
        return td.exp(self._normal(shape) * sigma + mean)

    def _located(self, name: str, loc: Parameter, scale: Parameter, size: Size) -> tuple[Array, Array, Array]:
        shape, [loc, scale] = self._parameters(name, size, loc=(loc, "real"), scale=(scale, "non-negative"))
        return self._open_uniform(shape), loc, scale

    def laplace(self, loc: Parameter = 0.0, scale: Parameter = 1.0, size: Size = None) -> Array:
        """Double exponential about `loc`."""
        u, loc, scale = self._located("laplace", loc, scale, size)
        return td.copysign(td.log(2 * td.minimum(u, 1 - u)), u - 0.5) * scale + loc

    def logistic(self, loc: Parameter = 0.0, scale: Parameter = 1.0, size: Size = None) -> Array:
        """Logistic about `loc`."""
        u, loc, scale = self._located("logistic", loc, scale, size)
        return td.log(u / (1 - u)) * scale + loc

    def gumbel(self, loc: Parameter = 0.0, scale: Parameter = 1.0, size: Size = None) -> Array:
        """The extreme-value distribution of maxima, with mode `loc`."""
        u, loc, scale = self._located("gumbel", loc, scale, size)
        return -td.log(-td.log(u)) * scale + loc

    def standard_cauchy(self, size: Size = None) -> Array:
        """Cauchy, with mode 0 and half width 1."""
        return td.tan(math.pi * (self._open_uniform(shape_of_draw("standard_cauchy", size)) - 0.5))

    def rayleigh(self, scale: Parameter = 1.0, size: Size = None) -> Array:
        """The length of a vector of two normal values, of standard deviation `scale`."""
        shape, [scale] = self._parameters("rayleigh", size, scale=(scale, "non-negative"))
        return td.sqrt(2 * self._exponential(shape)) * scale

    def weibull(self, a: Parameter, size: Size = None) -> Array:
        """Weibull, of shape `a` and scale 1."""
        shape, [a] = self._parameters("weibull", size, a=(a, "non-negative"))
        return td.where(a == 0, 0, self._exponential(shape) ** (1 / a))

    def pareto(self, a: Parameter, size: Size = None) -> Array:
        """Pareto II (Lomax), of shape `a`: it starts at 0."""
        shape, [a] = self._parameters("pareto", size, a=(a, "positive"))
        return td.expm1(self._exponential(shape) / a)

    def power(self, a: Parameter, size: Size = None) -> Array:
        """From 0 to 1, with density `a * x ** (a - 1)`."""
        shape, [a] = self._parameters("power", size, a=(a, "positive"))
        return td.exp(-self._exponential(shape) / a)

    def triangular(self, left: Parameter, mode: Parameter, right: Parameter, size: Size = None) -> Array:
        """A density that rises from `left` to `mode`, and falls to `right`."""
        is_ordered = np.less_equal(left, mode) & np.less_equal(mode, right) & np.less(left, right)
        given = {"left": (left, "real"), "mode": (mode, "real"), "right": (right, "real")}
        shape, [left, mode, right] = self._parameters("triangular", size, **given)
        area = self._uniform(shape) * (right - left)
        rising, falling = td.sqrt(area * (mode - left)), td.sqrt((right - left - area) * (right - mode))
        values = td.where(area <= mode - left, left + rising, right - falling)
        return require(values, is_ordered, "triangular: needs left <= mode <= right, and left < right")

    def wald(self, mean: Parameter, scale: Parameter, size: Size = None) -> Array:
        """Inverse Gaussian."""
        shape, [mean, scale] = self._parameters(
            "wald", size, mean=(mean, "positive"), scale=(scale, "positive")
        )
        y = td.square(self._normal(shape)) * mean / (2 * scale)
        ratio = 1 + y + td.sqrt(y * (y + 2))
        return td.where(self._uniform(shape) * (1 + ratio) <= ratio, 1 / ratio, ratio) * mean

    def vonmises(self, mu: Parameter, kappa: Parameter, size: Size = None) -> Array:
        """Angles from -pi to pi, about `mu` with concentration `kappa`."""
        shape, [mu, kappa] = self._parameters(
            "vonmises", size, mu=(mu, "real"), kappa=(kappa, "non-negative")
        )
        # Best and Fisher's method, which loses its digits where the uniform or the normal is as good.
        k, rounds = td.clip(kappa, 1e-8, 1e6), (_ROUNDS, *shape)
        tau = 1 + td.sqrt(1 + 4 * k * k)
        rho = 2 * k / (tau + td.sqrt(2 * tau))
        s, z = (1 + rho * rho) / (2 * rho), td.cos(math.pi * self._uniform(rounds))
        cosine = td.clip((1 + s * z) / (s + z), -1, 1)
        y = k * (s - cosine)
        angle = first_accepted(td.acos(cosine), td.log(y) + self._exponential(rounds) + 1 >= y)
        normal = self._normal(shape)
        angle = td.where(kappa > 1e6, normal / td.sqrt(kappa), td.copysign(angle, normal))
        return (angle + mu + math.pi) % (2 * math.pi) - math.pi

    def standard_gamma(
        self, shape: Parameter, size: Size = None, dtype: DTypeLike = _dtypes.float64
    ) -> Array:
        """Gamma, with scale 1."""
        if _dtypes.as_dtype(dtype) not in _dtypes.KINDS["real floating"]:
            raise errors.DTypeError(f"standard_gamma: cannot draw {np.dtype(dtype)} values")
        return self.gamma(shape, 1.0, size).astype(dtype)

    def gamma(self, shape: Parameter, scale: Parameter = 1.0, size: Size = None) -> Array:
        """Gamma, with mean `shape * scale`."""
        given = {"shape": (shape, "non-negative"), "scale": (scale, "non-negative")}
        lengths, [order, scale] = self._parameters("gamma", size, **given)
        return self._gamma(order, lengths) * scale

    def beta(self, a: Parameter, b: Parameter, size: Size = None) -> Array:
        """From 0 to 1, with mean `a / (a + b)`."""
        shape, [a, b] = self._parameters("beta", size, a=(a, "positive"), b=(b, "positive"))
        return td.sigmoid(self._log_gamma(a, shape) - self._log_gamma(b, shape))

    def chisquare(self, df: Parameter, size: Size = None) -> Array:
        """Chi-square, with `df` degrees of freedom."""
        shape, [df] = self._parameters("chisquare", size, df=(df, "positive"))
        return 2 * self._gamma(df / 2, shape)

    def noncentral_chisquare(self, df: Parameter, nonc: Parameter, size: Size = None) -> Array:
        """Chi-square of normal values whose squared means add up to `nonc`."""
        given = {"df": (df, "positive"), "nonc": (nonc, "non-negative")}
        shape, [df, nonc] = self._parameters("noncentral_chisquare", size, **given)
        return 2 * self._gamma(df / 2 + self._poisson(nonc / 2, shape), shape)

    def f(self, dfnum: Parameter, dfden: Parameter, size: Size = None) -> Array:
        """Fisher's ratio of two variances, with those degrees of freedom."""
        shape, [top, bottom] = self._parameters(
            "f", size, dfnum=(dfnum, "positive"), dfden=(dfden, "positive")
        )
        return td.exp(self._log_gamma(top / 2, shape) - self._log_gamma(bottom / 2, shape)) * (bottom / top)

    def noncentral_f(self, dfnum: Parameter, dfden: Parameter, nonc: Parameter, size: Size = None) -> Array:
        """As `f`, with a noncentral numerator."""
        given = {"dfnum": (dfnum, "positive"), "dfden": (dfden, "positive"), "nonc": (nonc, "non-negative")}
        shape, [top, bottom, nonc] = self._parameters("noncentral_f", size, **given)
        numerator = self._gamma(top / 2 + self._poisson(nonc / 2, shape), shape)
        return numerator / self._gamma(bottom / 2, shape) * (bottom / top)

    def standard_t(self, df: Parameter, size: Size = None) -> Array:
        """Student's t, with `df` degrees of freedom."""
        shape, [df] = self._parameters("standard_t", size, df=(df, "positive"))
        return self._normal(shape) * td.sqrt(df / 2 / self._gamma(df / 2, shape))

    def poisson(self, lam: Parameter = 1.0, size: Size = None) -> Array:
        """Counts of independent events, with mean `lam`."""
        shape, [lam] = self._parameters("poisson", size, lam=(lam, "a count"))
        return self._poisson(lam, shape).astype(_dtypes.int64)

    def binomial(self, n: Parameter, p: Parameter, size: Size = None) -> Array:
        """The successes among `n` trials, each of probability `p`."""
        shape, [n, p] = self._parameters("binomial", size, n=(n, "a count"), p=(p, "from 0 to 1"))
        return self._binomial(td.floor(n), p, shape).astype(_dtypes.int64)

    def negative_binomial(self, n: Parameter, p: Parameter, size: Size = None) -> Array:
        """The failures before success number `n`."""
        given = {"n": (n, "positive"), "p": (p, "above 0 and at most 1")}
        shape, [n, p] = self._parameters("negative_binomial", size, **given)
        return self._poisson(self._gamma(n, shape) * (1 - p) / p, shape).astype(_dtypes.int64)

    def geometric(self, p: Parameter, size: Size = None) -> Array:
        """The trials up to and with the first success."""
        shape, [p] = self._parameters("geometric", size, p=(p, "above 0 and at most 1"))
        return td.maximum(td.ceil(-self._exponential(shape) / td.log1p(-p)), 1).astype(_dtypes.int64)

    def hypergeometric(
        self, ngood: Parameter, nbad: Parameter, nsample: Parameter, size: Size = None
    ) -> Array:
        """The good items among `nsample` that are taken without replacement."""
        fits = np.less_equal(nsample, np.add(ngood, nbad))
        given = {"ngood": (ngood, "a count"), "nbad": (nbad, "a count"), "nsample": (nsample, "a count")}
        shape, [good, bad, taken] = self._parameters("hypergeometric", size, **given)
        counts = self._hypergeometric(good, bad, taken, shape).astype(_dtypes.int64)
        return require(counts, fits, "hypergeometric: nsample must be at most ngood + nbad")

    def logseries(self, p: Parameter, size: Size = None) -> Array:
        """From 1 up, with a probability in proportion to `p ** k / k`."""
        shape, [p] = self._parameters("logseries", size, p=(p, "from 0 and below 1"))
        q = -td.expm1(self._uniform(shape) * td.log1p(-p))
        return td.floor(1 - self._exponential(shape) / td.log(q)).astype(_dtypes.int64)

    def zipf(self, a: Parameter, size: Size = None) -> Array:
        """From 1 up, with a probability in proportion to `k ** -a`."""
        shape, [a] = self._parameters("zipf", size, a=(a, "above 1"))
        # Devroye's method, from uniforms that keep the candidates within int64.
        rounds, excess = (_ROUNDS, *shape), td.minimum(a - 1, 1000)
        k = td.floor((1 - self._uniform(rounds) * (1 - 2 ** (-63 * excess))) ** (-1 / excess))
        growth = -td.expm1(-excess * td.log1p(1 / k))
        return first_accepted(k, self._uniform(rounds) * k * growth <= 1 - 2**-excess).astype(_dtypes.int64)

    def _vector(self, operation: str, size: Size, **given: tuple[Any, str]) -> tuple[tuple[int, ...], Array]:
        """For a distribution of vectors with one parameter: the shape of the batch, and the parameter."""
        lengths, [vector] = self._parameters(operation, None, **given)
        if len(lengths) != 1:
            raise errors.ShapeError(
                f"{operation}: {next(iter(given))} must be a vector, not of shape {lengths}"
            )
        return shape_of_draw(operation, size), vector

    def dirichlet(self, alpha: Parameter, size: Size = None) -> Array:
        """Vectors that add up to 1, with means in proportion to `alpha`."""
        batch, alpha = self._vector("dirichlet", size, alpha=(alpha, "non-negative"))
        return td.nn.softmax(self._log_gamma(alpha, (*batch, alpha.size)), -1)

    def multinomial(self, n: Parameter, pvals: Parameter, size: Size = None) -> Array:
        """How `n` trials fall among outcomes of probabilities `pvals`, the last of which takes what is left."""
        lengths, [p] = self._parameters("multinomial", None, pvals=(pvals, "from 0 to 1"))
        if not lengths or not lengths[-1]:
            raise errors.ShapeError(
                f"multinomial: pvals needs a last axis with elements, not shape {lengths}"
            )
        given = p if isinstance(pvals, Array) else np.asarray(pvals, float)
        p = require(p, given[..., :-1].sum(-1) <= 1 + 1e-12, "multinomial: sum(pvals[:-1]) is above 1")
        p = td.concat([p[..., :-1], td.maximum(1 - td.sum(p[..., :-1], axis=-1, keepdims=True), 0)], axis=-1)
        _, [n] = self._parameters("multinomial", None, n=(n, "a count"))

        def divide(counts: Array, left: Array, right: Array) -> Array:
            return self._binomial(counts, td.where(left == 0, 0, left / (left + right)), counts.shape)

        return self._allot(
            td.broadcast_to(td.floor(n), shape_of_draw("multinomial", size, n, p[..., 0])), p, divide
        )

    def multivariate_hypergeometric(
        self, colors: Parameter, nsample: int, size: Size = None, method: str = "marginals"
    ) -> Array:
        """How many of each colour are among `nsample` items. Both methods give one distribution, in one way."""
        name = "multivariate_hypergeometric"
        if method not in ("marginals", "count"):
            raise errors.ArgumentError(f"{name}: method is 'marginals' or 'count', not {method!r}")
        batch, items = self._vector(name, size, colors=(colors, "a count"))
        items = require(
            items,
            (nsample >= 0) & np.less_equal(nsample, np.sum(colors)),
            f"{name}: nsample must be from 0 to sum(colors)",
        )

        def divide(counts: Array, left: Array, right: Array) -> Array:
            return self._hypergeometric(left, right, counts, counts.shape)

        return self._allot(td.full(batch, float(nsample), device=self._device), items, divide)

    def multivariate_normal(
        self,
        mean: Parameter,
        cov: Parameter,
        size: Size = None,
        check_valid: str = "warn",
        tol: float = 1e-8,
        *,
        method: str = "svd",
    ) -> Array:
        """Normal vectors with that mean and covariance. "warn" waits to see that `cov` is positive semidefinite."""
        name = "multivariate_normal"
        batch, mean = self._vector(name, size, mean=(mean, "real"))
        sides, [cov] = self._parameters(name, None, cov=(cov, "real"))
        if sides != (mean.size, mean.size):
            raise errors.ShapeError(f"{name}: cov of shape {sides} does not fit a mean of shape {mean.shape}")
        if method not in ("svd", "eigh", "cholesky") or check_valid not in ("warn", "raise", "ignore"):
            raise errors.ArgumentError(
                f"{name}: there is no method {method!r}, or no check_valid {check_valid!r}"
            )
        if method == "cholesky":
            factor = td.linalg.cholesky(cov)
        else:
            values, vectors = td.linalg.eigh(cov)
            factor = vectors * td.sqrt(td.abs(values))
            is_sound = td.abs(factor @ factor.T - cov) <= tol * (1 + td.abs(cov))
            message = f"{name}: covariance is not symmetric positive-semidefinite"
            if check_valid == "raise":
                factor = require(factor, is_sound, message)
            elif check_valid == "warn" and not self._device._context.recording and not td.all(is_sound):
                warnings.warn(message, RuntimeWarning, stacklevel=2)
        return self._normal((*batch, mean.size)) @ factor.T + mean
