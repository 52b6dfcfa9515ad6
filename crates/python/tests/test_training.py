import os
import signal
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from toys import PPO, Walk, outcome

import stoke_rl


def test_the_same_settings_give_the_same_bits_as_the_command():
    run = stoke_rl.train("ppo", lambda: Walk(size=7), out="python", lr=1e-2, **PPO)
    assert run.summary["env"] == "gym:@Walk"
    settings = (
        "--seed=0 --steps=64 --device=cpu --set=lr=1e-2 --set=run_epochs=1 --set=eval_episodes=2 "
        "--set=num_envs=2 --set=rollout_steps=8 --set=update_epochs=1 --set=log_every=16 "
        "--set=policy.hidden=[8] --set=env_kwargs.size=7"
    )
    command = [sys.executable, "-m", "stoke_rl", "train", "ppo", "gym:toys:Walk", "--out=command"]
    path = os.pathsep.join([os.environ["PYTHONPATH"], str(Path(__file__).parent)])
    variables = {"PYTHONPATH": path, "XDG_DATA_HOME": ".data", "STOKE_PYTHON": ""}
    subprocess.run([*command, *settings.split()], env=os.environ | variables, check=True)
    assert outcome(run) == outcome(stoke_rl.Run("command"))
    table = pd.DataFrame(run.metrics)
    assert table["step"].tolist() == [16, 32, 48, 64]
    assert table["charts/episodic_length"].tolist() == [7] * 4


def test_an_env_may_exist_only_in_a_script():
    Path("script.py").write_text(
        f"""
import sys, gymnasium as gym, stoke_rl

class Coin(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None):
        return 0, {{}}
    def step(self, action):
        print("flip")
        return 0, WAGE, True, False, {{}}

WAGE = 3.0
gym.register("Coin-v0", "__main__:Coin")
for env in (Coin, "Coin-v0"):
    assert stoke_rl.train("ppo", env, **{PPO}).summary["eval_return_mean"] == 3
assert "torch" not in sys.modules
"""
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("flip") >= 2 * 64


def test_ids_vector_envs_and_games_are_told_apart():
    from mpe2 import simple_v3

    def vector(num_envs):
        return gym.vector.SyncVectorEnv([Walk] * num_envs)

    for env, expected in [
        ("CartPole-v1", "CartPole-v1"),
        ("FrozenLake-v1", "gym:FrozenLake-v1"),
        (vector, "vector:@vector"),
        (lambda: simple_v3.parallel_env(max_cycles=3), "pettingzoo:@simple_v3"),
    ]:
        assert stoke_rl.train("ppo", env, **PPO).summary["env"] == expected
    settings = {key: value for key, value in PPO.items() if key != "num_envs"}
    assert stoke_rl.train("ppo", lambda: vector(3), **settings).settings["num_envs"] == 3


@pytest.mark.parametrize(
    ("env", "settings", "kind", "text"),
    [
        (Walk, {"learning_rate": 1}, ValueError, "`lr`"),
        (Walk, {"gamma": float("inf")}, ValueError, "gamma"),
        (Walk, {"env_kwargs": {"sise": 1}}, ValueError, "sise"),
        (Walk, {"env_kwargs": {"size": print}}, TypeError, "env_kwargs"),
        (Walk(), {}, TypeError, "lambda"),
        (dict, {}, TypeError, "gymnasium.Env"),
        ("Nope-v0", {}, ValueError, "Nope"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(env, settings, kind, text):
    with pytest.raises(kind, match=text):
        stoke_rl.train("ppo", env, out="run", **PPO, **settings)
    assert not Path("run").exists()


def test_a_callback_logs_calls_the_envs_and_ends_the_run():
    rows = []

    def callback(row):
        rows.append(row)
        row["mine"] = row["step"] / 16
        row.envs.set_attr("size", 2)
        assert row.envs.get_attr("size") == [2, 2]
        kinds = row.envs.call("kinds", (1,), [1], np.ones(1), name=np.inf)
        assert kinds == [["tuple", "list", "ndarray", "float"]] * 2
        return np.int64(row["step"]) < 48

    run = stoke_rl.train("ppo", lambda: Walk(8), callback=callback, **PPO)
    assert (run.summary["steps"], run.summary["ended_by"]) == (48, "callback")
    assert run.metrics["mine"].tolist() == [1, 2, 3]
    assert run.metrics["charts/episodic_length"].tolist() == [8, 2, 2]
    with pytest.raises(RuntimeError, match="only while"):
        rows[0].envs.get_attr("size")


def test_ctrl_c_saves_and_a_resume_keeps_the_curriculum():
    def curriculum(row):
        if row["step"] == 16:
            row.envs.set_attr("rules.wage", 10.0)

    def interrupted(row):
        if row["step"] == 16:
            os.kill(os.getpid(), signal.SIGINT)
        curriculum(row)

    whole = stoke_rl.train("ppo", Walk, out="whole", callback=curriculum, **PPO)
    with pytest.raises(KeyboardInterrupt, match="saved at step 16"):
        stoke_rl.train("ppo", Walk, out="run", callback=interrupted, **PPO)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler

    with pytest.raises(ValueError, match=r"stoke_rl\.resume"):
        stoke_rl.resume("run")
    with pytest.raises(ValueError, match="gym:@Walk"):
        stoke_rl.resume("run", "CartPole-v1")
    assert outcome(stoke_rl.resume("run", Walk)) == outcome(whole)
    assert whole.metrics["charts/episodic_return"][-1] >= 50

    with pytest.warns(stoke_rl.StokeWarning, match="`steps` of more than 64") as caught:
        stoke_rl.resume("run", Walk)
    assert caught[0].filename == __file__


def test_a_callbacks_exception_is_raised_once_the_run_is_saved():
    with pytest.raises(ZeroDivisionError):
        stoke_rl.train("ppo", "CartPole-v1", out="run", callback=lambda _: 1 / 0, **PPO)
    steps = []
    stoke_rl.resume("run", callback=lambda row: steps.append(row["step"]))
    assert steps == [32, 48, 64]


def test_an_envs_exception_comes_back_with_its_traceback():
    class Crash(Exception):
        pass

    class Fragile(Walk):
        def step(self, action):
            raise Crash("the arm fell off")

    with pytest.raises(Crash, match="the arm fell off") as caught:
        stoke_rl.train("ppo", Fragile, **PPO)
    assert isinstance(caught.value.__cause__, stoke_rl.EnvError)
    shown = "".join(traceback.format_exception(caught.value))
    assert 'in step\n    raise Crash("the arm fell off")' in shown


def test_runs_in_threads_go_on_side_by_side_and_change_no_bit():
    def train(out, seed, threads, callback=None):
        settings = PPO | {"seed": seed, "threads": threads}
        return outcome(stoke_rl.train("ppo", "Pendulum-v1", out=out, callback=callback, **settings))

    # Neither run passes a row until the other has reached it.
    barrier = threading.Barrier(2, timeout=120)

    def meet(_):
        barrier.wait()

    with ThreadPoolExecutor(2) as pool:
        both = list(pool.map(train, ["a", "b"], [1, 2], [1, 2], [meet, meet]))
    assert both == [train("c", 1, 2), train("d", 2, 1)]


def test_a_bar_is_drawn_only_where_it_is_wanted(capsys):
    stoke_rl.train("ppo", "CartPole-v1", **PPO)
    assert capsys.readouterr().err == ""
    stoke_rl.train("ppo", "CartPole-v1", progress=True, **PPO)
    assert "100%" in capsys.readouterr().err
