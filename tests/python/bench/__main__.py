"""Times one contender on one job, and prints the result as one JSON line."""

import argparse
import importlib
import json
import resource
import sys

import torch

JOBS = {
    "update": "update",
    "model": "model",
    "params": "params",
    "checkpoint": "checkpoint",
    "envs": "envs",
    "encode": "encode",
    "replay": "replay",
    "statistics": "stats",
    "ppo": "recipes",
    "sac": "recipes",
    "predict": "predict",
}
"""Each module has `add_arguments(parser)`, and `CONTENDERS`: functions from options to results."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("job", choices=JOBS)
    # Only the job's own module is imported, so that a host needs only its libraries.
    job = parser.parse_args(sys.argv[1:2]).job
    module = importlib.import_module(f"bench.{JOBS[job]}")
    parser.add_argument("contender", choices=module.CONTENDERS)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    module.add_arguments(parser)
    options = parser.parse_args()

    torch.set_num_threads(options.threads)
    torch.manual_seed(options.seed)
    result = module.CONTENDERS[options.contender](options)
    if sys.platform == "linux":
        result["peak_mb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000
    print(json.dumps(result))


if __name__ == "__main__":
    main()
