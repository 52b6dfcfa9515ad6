import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch
from stable_baselines3 import PPO as Sb3Ppo
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from toys import PPO, SHARED, Mixed, Walk

import stoke_rl

OFF_POLICY = SHARED | {"steps": 8, "learning_starts": 100, "policy": {"hidden": [8]}}


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
def test_an_sb3_model_acts_values_and_scores_as_it_did(env):
    model = Sb3Ppo("MlpPolicy", env, seed=0, device="cpu")
    torch.nn.init.normal_(model.policy.action_net.weight)
    model.save("model.zip")
    # A step of Adam moves no weight further than `lr`.
    settings = {key: value for key, value in PPO.items() if key != "policy"}
    policy = stoke_rl.load(stoke_rl.train("ppo", env, init_from="model.zip", lr=1e-12, **settings))
    assert policy.observation_space == model.observation_space
    assert policy.action_space == model.action_space

    batch = np.random.default_rng(0).normal(size=(5, *model.observation_space.shape))
    for seen in (batch, batch[0], batch[0].tolist(), batch[:1]):
        action, state = policy.predict(seen, deterministic=True)
        expected, _ = model.predict(np.array(seen), deterministic=True)
        assert (state, action.shape, action.dtype) == (None, expected.shape, expected.dtype)
        np.testing.assert_allclose(action, expected, atol=1e-5)

    tensor, own = torch.tensor(batch, dtype=torch.float32), policy.get_distribution(batch)
    with torch.no_grad():
        values = model.policy.predict_values(tensor)
        theirs = model.policy.get_distribution(tensor).distribution
    np.testing.assert_allclose(policy.predict_values(batch), values, atol=1e-5)
    pairs = [("probs", "probs")] if env == "CartPole-v1" else [("mean", "loc"), ("std", "scale")]
    for mine, other in pairs:
        np.testing.assert_allclose(getattr(own, mine), getattr(theirs, other).detach(), atol=1e-5)

    scores = [evaluate_policy(it, make_vec_env(env, 2, seed=1), 2)[0] for it in (policy, model)]
    assert scores[0] == pytest.approx(scores[1], rel=1e-3)


def test_draws_follow_the_distribution_and_the_seed():
    run = stoke_rl.train("ppo", "CartPole-v1", **PPO)
    batch = np.ones((4000, 4))
    first, second = (stoke_rl.load(run, seed=1).predict(batch)[0] for _ in range(2))
    assert (first == second).all()
    probability = stoke_rl.load(run).get_distribution(batch[0]).probs[0, 1]
    assert first.mean() == pytest.approx(probability, abs=0.03)


def test_dqn_explores_by_its_final_epsilon_and_has_no_value():
    policy = stoke_rl.load(
        stoke_rl.train("dqn", "CartPole-v1", final_epsilon=0.2, **OFF_POLICY), seed=0
    )
    greedy, _ = policy.predict(np.ones(4), deterministic=True)
    assert (policy.predict(np.ones((4000, 4)))[0] != greedy).mean() == pytest.approx(0.1, abs=0.02)
    with pytest.raises(ValueError, match="no value"):
        policy.predict_values(np.ones(4))


def test_sac_acts_within_the_bounds_as_its_export_does():
    run = stoke_rl.train("sac", "Pendulum-v1", normalize_observations=True, **OFF_POLICY)
    policy, batch = stoke_rl.load(run), np.eye(3, dtype=np.float32)
    actions, _ = policy.predict(batch, deterministic=True)
    np.testing.assert_allclose(actions, 2 * np.tanh(policy.get_distribution(batch).mean), atol=1e-5)
    stoke_rl.export(run, "policy.onnx")
    session = onnxruntime.InferenceSession("policy.onnx")
    exported = session.run(None, {session.get_inputs()[0].name: batch})[0]
    np.testing.assert_allclose(actions, exported, atol=1e-5)


def test_a_recurrent_policy_remembers_until_an_episode_starts():
    settings = PPO | {"policy": {"hidden": [8], "lstm": 4}, "sequence_length": 4}
    policy = stoke_rl.load(stoke_rl.train("ppo", "Pendulum-v1", **settings))
    batch = np.ones((2, 3))
    first, state = policy.predict(batch, deterministic=True)
    second, _ = policy.predict(batch, state, np.array([True, False]), deterministic=True)
    assert second[0] == first[0] and second[1] != first[1]
    with pytest.raises(ValueError, match="`state` has 2 rows"):
        policy.predict(batch[0], state)


def test_nested_observations_bring_their_mask():
    policy = stoke_rl.load(stoke_rl.train("ppo", Mixed, **PPO))
    assert policy.observation_space == Mixed.observation_space
    batch, _ = gym.vector.SyncVectorEnv([Mixed] * 8).reset(seed=0)
    assert (policy.predict(batch)[0] == 5 + batch["action_mask"].argmax(1)).all()
    assert (policy.get_distribution(batch).probs == batch["action_mask"]).all()
    one, _ = Mixed().reset(seed=0)
    assert policy.predict(one, action_masks=[False, False, True])[0] == 7
    for seen, text in [
        (one["rest"], "keys"),
        (one | {"rest": (1, [0.5, 0.5])}, "uint8 cannot hold"),
        (one | {"rest": (9, [0, 0])}, "9"),
        (one | {"rest": batch["rest"]}, "one length"),
    ]:
        with pytest.raises(ValueError, match=text):
            policy.predict(seen)


def test_what_does_not_fit_is_refused():
    class Masked(Walk):
        def action_masks(self):
            return [True, False]

    run = stoke_rl.train("ppo", Masked, **PPO)
    policy = stoke_rl.load(run)
    for seen, masks, text in [
        ([0, 0], None, "action_masks"),
        ([0, 0], [True], "1 entries"),
        ([0, 0, 0], True, "shape"),
        ([0, np.nan], True, "NaN"),
    ]:
        with pytest.raises(ValueError, match=text):
            policy.predict(seen, action_masks=masks)
    with pytest.raises(ValueError, match="eval_every"):
        stoke_rl.load(run, best=True)
