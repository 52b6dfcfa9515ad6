import pytest
from toys import PPO, Walk, outcome

import stoke_rl


def test_seeds_of_a_given_env_are_reported_by_their_final_returns():
    settings = {key: value for key, value in PPO.items() if key != "seed"}
    settings |= {"eval_every": 16, "lr": 0.3}
    runs = stoke_rl.train_seeds("ppo", lambda: Walk(6), [1, 2], out="seeds", jobs=2, **settings)
    alone = stoke_rl.train("ppo", lambda: Walk(6), seed=2, **settings)
    assert outcome(runs[1]) == outcome(alone)

    finals = [run.summary["eval_return_mean"] for run in runs]
    assert stoke_rl.report(runs)["ppo"]["mean"]["value"] == pytest.approx(sum(finals) / 2)
    assert "|" in stoke_rl.report("seeds", format="markdown")
    assert any(file.suffix == ".png" for file in stoke_rl.plot(runs, "plots"))

    best = stoke_rl.evaluate(alone, lambda: Walk(6), best=True)
    assert best["eval_return_mean"] == alone.summary["best_eval_return_mean"]
    with pytest.raises(ValueError, match="no run"):
        stoke_rl.report("plots")


def test_a_sweep_ranks_its_trials():
    class Paid(Walk):
        def __init__(self, wage=0.0):
            super().__init__()
            self.rules.wage = wage

    fixed = {key: {"value": value} for key, value in PPO.items() if key != "policy"}
    config = {
        "method": "grid",
        "metric": {"name": "eval_return_mean", "goal": "maximize"},
        "parameters": fixed | {"env_kwargs.wage": {"values": [0, 10]}},
    }
    best, worst = stoke_rl.sweep(config, "ppo", Paid, out="sweep", jobs=2)
    assert best["run"].settings["env_kwargs"] == {"wage": 10}
    assert best["score"] >= 50 and worst["score"] <= 5


def test_an_envs_exception_comes_back_from_another_process():
    class Fragile(Walk):
        def step(self, action):
            raise KeyError("arm")

    with pytest.raises(KeyError, match="arm"):
        stoke_rl.evaluate(stoke_rl.train("ppo", Walk, **PPO), Fragile)


def test_a_data_set_needs_no_env():
    stoke_rl.evaluate(stoke_rl.train("ppo", Walk, **PPO), Walk, record="play.safetensors")
    run = stoke_rl.train("bc", dataset="play.safetensors", steps=2, run_epochs=1, device="cpu")
    assert run.summary["updates"] == 2 and "eval_return_mean" not in run.summary
    assert stoke_rl.load(run).observation_space.shape == Walk().observation_space.shape
