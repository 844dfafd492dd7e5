"""Times the peers of algebra.R in double precision, and prints CSV.

Usage: python3 algebra_peer.py SIZE...

PyTorch calls cuBLAS and cuSOLVER, with the data already on the GPU. SciPy calls OpenBLAS on every
core, in place, so that no copy is timed.
"""

import statistics
import sys
import time
from collections.abc import Callable

import numpy
import torch
from scipy.linalg import blas, lapack


def seconds(work: Callable[..., object], *operands: object) -> float:
    start = time.perf_counter()
    work(*operands)
    return time.perf_counter() - start


def gpu_times(a: numpy.ndarray, definite: numpy.ndarray) -> dict[str, float]:
    square, symmetric = torch.from_numpy(a).cuda(), torch.from_numpy(definite).cuda()
    lower = torch.linalg.cholesky(symmetric)
    works = {
        "multiply": lambda: square @ square,
        "Cholesky": lambda: torch.linalg.cholesky_ex(symmetric),
        "inverse from Cholesky": lambda: torch.cholesky_inverse(lower),
        "triangular solve": lambda: torch.linalg.solve_triangular(lower, square, upper=False),
        "LU solve": lambda: torch.linalg.solve(square, square[:, 0]),
        "QR": lambda: torch.geqrf(square),
    }

    def finish(work: Callable[[], object]) -> None:
        work()
        torch.cuda.synchronize()

    return {
        name: statistics.median([seconds(finish, work) for _ in range(6)][1:])
        for name, work in works.items()
    }


def cpu_times(a: numpy.ndarray, definite: numpy.ndarray) -> dict[str, float]:
    workspace = 64 * len(a)
    works = {
        "multiply": (lambda x: blas.dgemm(1.0, x, x), a),
        "Cholesky": (lambda x: lapack.dpotrf(x, lower=1, clean=0, overwrite_a=1), definite),
        "LU solve": (lambda x: lapack.dgesv(x, a[:, 0], overwrite_a=1), a),
        "QR": (lambda x: lapack.dgeqrf(x, lwork=workspace, overwrite_a=1), a),
    }
    repeats = 1 if len(a) > 2048 else 3
    return {
        name: min(seconds(work, x.copy(order="F")) for _ in range(repeats))
        for name, (work, x) in works.items()
    }


def main() -> None:
    print("library,work,size,milliseconds")
    for size in map(int, sys.argv[1:]):
        a = numpy.random.default_rng(1).uniform(-1, 1, (size, size)).T
        definite = a + a.T + 2 * size * numpy.eye(size)
        found = {"OpenBLAS": cpu_times(a, definite)}
        if torch.cuda.is_available():
            found["NVIDIA's library"] = gpu_times(a, definite)
        for library, times in found.items():
            for work, taken in times.items():
                print(f"{library},{work},{size},{1000 * taken:.4f}", flush=True)


if __name__ == "__main__":
    main()
