"""Prints the milliseconds that JAX takes for the value and gradient that gp.R times.

Usage: python3 gp_peer.py SIZE...
"""

import sys
import timeit
from functools import partial

import jax
import numpy

jax.config.update("jax_enable_x64", True)


def log_likelihood(logs: jax.Array, points: jax.Array, y: jax.Array) -> jax.Array:
    magnitude, lengthscale, sigma = jax.numpy.exp(logs)
    steps = (points[:, None, :] - points[None, :, :]) / lengthscale
    covariance = magnitude**2 * jax.numpy.exp(-(steps**2).sum(axis=2) / 2)
    factor = jax.numpy.linalg.cholesky(covariance + sigma**2 * jax.numpy.eye(y.size))
    whitened = jax.scipy.linalg.solve_triangular(factor, y, lower=True)
    return -(whitened**2).sum() / 2 - jax.numpy.log(factor.diagonal()).sum()


def main() -> None:
    compiled = jax.jit(jax.value_and_grad(log_likelihood))

    def evaluate(arguments: list[jax.Array]) -> None:
        jax.block_until_ready(compiled(*arguments))

    random = numpy.random.default_rng(1)
    for size in map(int, sys.argv[1:]):
        host = [[0.0, -1.0, -1.0], random.uniform(size=(size, 2)), random.normal(size=size)]
        work = partial(evaluate, [jax.numpy.asarray(values) for values in host])
        print(1000 * numpy.median(timeit.repeat(work, number=1, repeat=6)[1:]))


if __name__ == "__main__":
    main()
