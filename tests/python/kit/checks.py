"""Checks that a device gives right results: the conformance suite, and runs that are killed."""

import json
import math
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kit.commands import Failure, Runner
from kit.host import Host, Target

TINY = "--set policy.hidden=[4] --set batch_size=4 --set eval_episodes=4"
ON_POLICY = f"CartPole-v1 {TINY} --set num_envs=4 --set rollout_steps=4 --set update_epochs=2"
REPLAY = f"{TINY} --set num_envs=4 --set learning_starts=16 --set train_every=4"
SHORT_RUNS = {
    "ppo": ON_POLICY,
    "sac": f"Pendulum-v1 {REPLAY}",
    "dqn": f"CartPole-v1 {REPLAY} --set gradient_steps=1",
    "td3": f"Pendulum-v1 {REPLAY}",
    "tqc": f"Pendulum-v1 {REPLAY} --set n_quantiles=4",
    "crossq": f"Pendulum-v1 {REPLAY} --set policy.critic_hidden=[4]",
    "pqn": ON_POLICY,
    "bc": f"Pendulum-v1 {TINY}",
    "td3-bc": f"Pendulum-v1 {TINY}",
}
OFFLINE = ("bc", "td3-bc")
FOLLOWED_SHARE, LOSS_TOLERANCE = 0.2, 1e-2
"""The share of a run whose losses must be the CPU's. It spans the resume. Later, roundings grow."""


@dataclass(frozen=True)
class Subject:
    """A device, and what runs the kit's programs on it."""

    host: Host
    target: Target
    runner: Runner

    def train(self, arguments: str, out: Path, device: str | None = None) -> list[str]:
        """The command line of a run."""
        common = ["--device", device or self.target.device, "--seed", "0", "--out", str(out)]
        return [self.host.program("stoke"), "train", *arguments.split(), *common]


def summary(run: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((run / "summary.json").read_text()))
    except FileNotFoundError as error:
        raise Failure("the run wrote no summary") from error


def conformance(subject: Subject) -> str:
    command = [subject.host.program("conformance"), subject.target.device]
    lines = subject.runner.output(command).splitlines()
    verdicts = [line for line in lines if line.endswith("cases passed")]
    if not verdicts:
        raise Failure("the conformance suite ended without a verdict")
    return "; ".join(verdicts + [line for line in lines if line.startswith("TF32")])


def kill_and_resume(subject: Subject, algo: str) -> str:
    steps, stoke = 640 if subject.target.is_rasteriser else 6400, subject.host.program("stoke")
    with tempfile.TemporaryDirectory() as folder:
        out, on_cpu = Path(folder) / "run", Path(folder) / "cpu"
        arguments = f"{algo} {SHORT_RUNS[algo]} --steps {steps}"
        data = ["--set", f"dataset={record(subject, Path(folder))}"] if algo in OFFLINE else []
        command = subject.train(arguments, out) + data
        subject.runner.output(command, kill_when=lambda: any(out.glob("checkpoints/state.*")))
        if (out / "summary.json").exists():
            raise Failure("it ended before it could be killed")
        subject.runner.output([stoke, "resume", str(out)])
        result = summary(out)
        subject.runner.output(subject.train(arguments, on_cpu, "cpu") + data)
        compared = follows(out, on_cpu, FOLLOWED_SHARE * steps)
    if result["steps"] != steps:
        raise Failure(f"it ended at step {result['steps']}")
    manner = "compiled" if result.get("compiled") else f"eager: {result.get('eager_reason')}"
    return f"killed and resumed, with its first {compared} losses as on the CPU; {manner}"


def losses(run: Path, steps: float) -> dict[tuple[int, str], float]:
    """The losses that a run has logged up to a step, by step and name."""
    rows = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return {
        (row["step"], name): math.nan if value is None else float(value)
        for row in rows
        for name, value in row.items()
        if row["step"] <= steps and name.endswith("loss")
    }


def follows(run: Path, on_cpu: Path, steps: float) -> int:
    """Holds a run's losses against the CPU's, and counts them. All draws are the host's."""
    found, expected = losses(run, steps), losses(on_cpu, steps)
    if not expected:
        raise Failure("the run on the CPU logged no loss")
    for (step, name), loss in expected.items():
        own = found.get((step, name), math.nan)
        if not abs(own - loss) <= LOSS_TOLERANCE * max(abs(loss), 1):
            raise Failure(f"at step {step}, `{name}` is {own}, and {loss} on the CPU")
    return len(expected)


def record(subject: Subject, folder: Path) -> Path:
    """Writes a data set of Pendulum, on the CPU."""
    teacher, data = folder / "teacher", folder / "data.safetensors"
    subject.runner.output(subject.train(f"sac {SHORT_RUNS['sac']} --steps 32", teacher, "cpu"))
    stoke = subject.host.program("stoke")
    subject.runner.output([stoke, "eval", str(teacher), "--epsilon", "0.5", "--record", str(data)])
    return data
