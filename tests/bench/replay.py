"""Times `spillway replay` beside libCacheSim, on one core, and checks that they count alike.

usage: replay.py SPILLWAY
"""

import json
import os
import subprocess
import sys
import tempfile
import time

import libcachesim
import numpy

REQUESTS, IDS, CAPACITY, ROUNDS = 10_000_000, 1_000_000, 100_000, 3


def write_traces(folder):
    random = numpy.random.default_rng(1)
    weights = 1 / numpy.arange(1, IDS + 1)
    ids = random.permutation(IDS)[random.choice(IDS, REQUESTS, p=weights / weights.sum())]
    layout = [("time", "<u4"), ("id", "<u8"), ("size", "<u4"), ("next", "<i8")]
    records = numpy.zeros(REQUESTS, dtype=layout)
    records["id"], records["size"], records["next"] = ids, 1, -1
    records.tofile(f"{folder}/oracleGeneral")
    with open(f"{folder}/text", "w") as file:
        file.writelines(f"{id}\n" for id in ids.tolist())
    kinds = libcachesim.TraceType
    return {"text": kinds.PLAIN_TXT_TRACE, "oracleGeneral": kinds.ORACLE_GENERAL_TRACE}


def theirs(path, kind, policy):
    reader = libcachesim.TraceReader(path, kind, libcachesim.ReaderInitParam(ignore_obj_size=True))
    miss_ratio, _ = getattr(libcachesim, policy)(cache_size=CAPACITY).process_trace(reader)
    return round(miss_ratio * REQUESTS)


def ours(path, _, policy):
    flags = ["--policy", policy, "--capacity", str(CAPACITY), "--json"]
    output = subprocess.check_output([sys.argv[1], "replay", path, *flags])
    return json.loads(output)["results"][0]["misses"]


def fastest(function, *arguments):
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        misses = function(*arguments)
        times.append(time.perf_counter() - start)
    return min(times), misses


os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
with tempfile.TemporaryDirectory() as folder:
    print(f"Seconds, the best of {ROUNDS}, timed on the CPU")
    print(f"{'format':14} {'policy':6} {'libCacheSim':>11} {'spillway':>8} {'ratio':>6}")
    for name, kind in write_traces(folder).items():
        for policy in ("FIFO", "LRU", "LFU", "ARC"):
            slow, expected = fastest(theirs, f"{folder}/{name}", kind, policy)
            quick, misses = fastest(ours, f"{folder}/{name}", kind, policy)
            if misses != expected:
                sys.exit(f"{policy} on {name}: {misses} misses, but libCacheSim has {expected}")
            print(f"{name:14} {policy:6} {slow:11.2f} {quick:8.2f} {slow / quick:6.1f}")
