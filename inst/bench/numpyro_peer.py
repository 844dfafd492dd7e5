"""NumPyro's NUTS on a logistic regression with clbayes's default priors, in double precision.

peers.R calls this. The file holds columns of doubles: the response, the predictors, and then
each factor's codes, from 1. The last line printed is the seconds, the lowest effective sample
size and JAX's back end. Reading the file and starting JAX are not timed.
"""
import argparse
import time

import jax
import numpy
import numpyro
from numpyro import diagnostics, distributions, infer


def regression(level_counts):
    def model(outcome, predictors, spread, codes):
        slopes = numpyro.sample("slopes", distributions.Normal(0, 2.5 / spread))
        logits = numpyro.sample("intercept", distributions.Normal(0, 2.5)) + predictors @ slopes
        for term, count in enumerate(level_counts):
            with numpyro.plate(f"levels_{term}", count):
                standard = numpyro.sample(f"effects_{term}", distributions.Normal())
            scale = numpyro.sample(f"scale_{term}", distributions.Exponential())
            logits = logits + scale * standard[codes[term]]
        numpyro.sample("outcome", distributions.Bernoulli(logits=logits), obs=outcome)

    return model


def read_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("rows", type=int)
    parser.add_argument("factors", type=int)
    parser.add_argument("--dense", action="store_true", help="adapt a dense metric")
    parser.add_argument("--draws", type=int, default=1000, help="per chain, and as many to warm up")
    return parser.parse_args()


def main():
    arguments = read_arguments()
    numpyro.enable_x64()
    numpyro.enable_validation(False)
    columns = numpy.fromfile(arguments.file).reshape(-1, arguments.rows)
    outcome, predictors, codes = numpy.split(columns, [1, len(columns) - arguments.factors])
    predictors = numpy.ascontiguousarray(predictors.T - predictors.mean(axis=1))
    codes = codes.astype(numpy.int32) - 1
    data = (outcome[0], predictors, predictors.std(axis=0, ddof=1), codes)
    kernel = infer.NUTS(
        regression([int(code.max()) + 1 for code in codes]), dense_mass=arguments.dense
    )
    sampler = infer.MCMC(
        kernel,
        num_warmup=arguments.draws,
        num_samples=arguments.draws,
        num_chains=4,
        chain_method="vectorized",
        jit_model_args=True,
        progress_bar=False,
    )
    key = jax.block_until_ready(jax.random.PRNGKey(1))

    started = time.perf_counter()
    sampler.run(key, *jax.device_put(data))
    draws = jax.block_until_ready(sampler.get_samples(group_by_chain=True))
    seconds = time.perf_counter() - started

    lowest = min(
        diagnostics.effective_sample_size(numpy.asarray(values)).min()
        for name, values in draws.items()
        if not name.startswith("effects")
    )
    print(seconds, lowest, jax.default_backend())


if __name__ == "__main__":
    main()
