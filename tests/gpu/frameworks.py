"""Works on 768 MiB with a framework, and prints exact sums. The status is 77 if that is absent.

usage: frameworks.py (torch | cupy | jax)
"""

import importlib
import sys

ARRAYS, WORDS, ROUNDS, SKIPPED = 24, 8 << 20, 3, 77


def exercise(arange):
    arrays = [arange(WORDS) % (251 + number) for number in range(ARRAYS)]
    for _ in range(ROUNDS):
        for number in range(ARRAYS):
            arrays[number] = (arrays[number] * 3 + arrays[number - 1]) % 127
    print([int(array.sum()) for array in arrays])


def with_torch(torch):
    if not torch.cuda.is_available():
        sys.exit(SKIPPED)
    exercise(lambda count: torch.arange(count, dtype=torch.int32, device="cuda"))

    # Through cuBLAS, autograd and an optimiser, with 512 MiB of weights, gradients and moments.
    torch.manual_seed(0)
    layers = [torch.nn.Linear(2048, 2048, device="cuda") for _ in range(8)]
    network = torch.nn.Sequential(*layers)
    optimiser = torch.optim.Adam(network.parameters(), foreach=False)
    inputs = torch.randn(64, 2048, device="cuda")
    torch.cuda.empty_cache()
    for _ in range(ROUNDS):
        optimiser.zero_grad()
        loss = network(inputs).square().mean()
        loss.backward()
        optimiser.step()
        print(loss.item().hex())


def with_cupy(cupy):
    exercise(lambda count: cupy.arange(count, dtype=cupy.int32))


def with_jax(jax):
    if jax.default_backend() != "gpu":
        sys.exit(SKIPPED)
    exercise(lambda count: jax.numpy.arange(count, dtype="int32"))


try:
    framework = importlib.import_module(sys.argv[1])
except ImportError as error:
    print(error, file=sys.stderr)
    sys.exit(SKIPPED)
{"torch": with_torch, "cupy": with_cupy, "jax": with_jax}[sys.argv[1]](framework)
