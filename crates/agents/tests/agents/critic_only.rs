//! Keys of an observation that only the critic sees.

use burn::tensor::{Device, Tensor};
use stoke_agents::{Agent, Ppo, PpoConfig, Sac, SacConfig};
use stoke_rng::Rng;
use stoke_rollout::{Policy, PolicyInput};
use stoke_spaces::Space;

/// For the keys `a`, `secret` and `z`: whether the actions change with each, and whether the value does.
fn dependence<A: Agent>(config: &A::Config) -> [[bool; 3]; 2] {
    let (number, device) = (Space::uniform_box(-1f32, 1.0, &[1]).unwrap(), &Device::flex());
    let space = Space::dict(["a", "secret", "z"].map(|key| (key, number.clone()))).unwrap();
    let policy = A::new_policy(config, &space, &number, device, &mut Rng::new(0)).unwrap();
    let device = &device.clone().autodiff();
    let outputs = |row: [f32; 3]| {
        let mut input = PolicyInput::new(Tensor::from_floats([row], device));
        if policy.memory_size() > 0 {
            let zeros = |width| Tensor::zeros([1, width], device);
            input = input.with_memory(zeros(policy.memory_size()), zeros(1));
        }
        let output = policy.forward(&input).unwrap();
        [Some(output.distribution.mode()), output.value]
            .map(|it| it.map(Tensor::into_scalar::<f32>))
    };
    let changed = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]].map(outputs);
    [0, 1].map(|output| changed.map(|it| it[output] != outputs([0.0; 3])[output]))
}

#[test]
fn the_actor_ignores_them_and_the_critic_does_not() {
    let mut ppo = PpoConfig::default();
    ppo.policy.critic_only = vec!["secret".into()];
    for lstm in [None, Some(4)] {
        ppo.policy.lstm = lstm;
        assert_eq!(dependence::<Ppo>(&ppo), [[true, false, true], [true; 3]]);
    }
    let mut sac = SacConfig::default();
    sac.policy.critic_only = ppo.policy.critic_only;
    assert_eq!(dependence::<Sac>(&sac)[0], [true, false, true]);
}
