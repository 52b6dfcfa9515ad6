"""Times one contender on one job, and prints the result as one JSON line."""

import argparse
import json
import resource
import sys

import torch

from bench import checkpoint, encode, envs, model, params, recipes, replay, stats, update

JOBS = {
    "update": update,
    "model": model,
    "params": params,
    "checkpoint": checkpoint,
    "envs": envs,
    "encode": encode,
    "replay": replay,
    "statistics": stats,
    "ppo": recipes,
    "sac": recipes,
}
"""Each module has `add_arguments(parser)`, and `CONTENDERS`: functions from options to results."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    jobs = parser.add_subparsers(dest="job", required=True)
    for name, module in JOBS.items():
        job = jobs.add_parser(name, help=module.__doc__)
        job.add_argument("contender", choices=module.CONTENDERS)
        job.add_argument("--threads", type=int, default=1)
        job.add_argument("--seed", type=int, default=0)
        module.add_arguments(job)
    options = parser.parse_args()

    torch.set_num_threads(options.threads)
    torch.manual_seed(options.seed)
    result = JOBS[options.job].CONTENDERS[options.contender](options)
    if sys.platform == "linux":
        result["peak_mb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000
    print(json.dumps(result))


if __name__ == "__main__":
    main()
