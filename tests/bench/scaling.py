"""Times and weighs a table, a trace and a count of allocations, at the usual size and ten times it.

usage: scaling.py BUILD_DIR
"""

import os
import random
import subprocess
import sys
import tempfile

ROUNDS = 3
BUILD = os.path.abspath(sys.argv[1])
SPILLWAY = f"{BUILD}/spillway"
EMULATE = [SPILLWAY, "emulate", "--memory", "2G", "--"]


def cost(command):
    """The least processor seconds of a few runs, and the peak memory in MiB."""
    usages = []
    for _ in range(ROUNDS):
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = status
        if status != 0:
            sys.exit(f"{command} failed")
        usages.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    return min(usages)


def table(path, rows):
    subprocess.run([SPILLWAY, "generate", "table", path, "--rows", str(rows)], check=True)
    budget = ["--chunk", "2M", "--budget", "16M"]
    return [*EMULATE, SPILLWAY, "train", "gbdt", path, "--rounds", "3", *budget]


def trace(path, requests):
    """The ids grow with it, to a tenth of the requests."""
    generator = random.Random(1)
    with open(path, "w") as file:
        for _ in range(requests):
            file.write(f"{int((requests / 10) ** generator.random())}\n")
    return [SPILLWAY, "replay", path, "--capacity", "10%"]


def allocations(_, count):
    return [*EMULATE, f"{BUILD}/tests/bench-calls", str(count)]


print(f"{'':12} {'size':>9} {'seconds':>8} {'MiB':>6}   at ten times: {'time':>5} {'memory':>7}")
worst = 0
with tempfile.TemporaryDirectory() as folder:
    for make, size in ((table, 100_000), (trace, 1_000_000), (allocations, 100_000)):
        name = make.__name__
        small, large = (cost(make(f"{folder}/{name}{n}", n)) for n in (size, 10 * size))
        time, memory = large[0] / small[0], large[1] / small[1]
        print(f"{name:12} {size:9} {small[0]:8.2f} {small[1]:6.0f} {time:21.1f} {memory:7.1f}")
        worst = max(worst, time, memory)
sys.exit("Something took more than twelve times as much" if worst > 12 else 0)
