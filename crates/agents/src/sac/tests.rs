use super::*;
use crate::fixture::{Fixture, device, one_env};

#[test]
fn an_update_equals_sb3s() {
    [true, false].into_iter().for_each(compare_with_sb3);
}

fn compare_with_sb3(compile: bool) {
    let mut config = SacConfig { lr: 1e-2, tau: 0.1, compile, ..SacConfig::default() };
    config.policy.hidden = Some(vec![8, 8]);
    let mut agent = Sac::new(config, one_env("Pendulum-v1"), &device(), Rng::new(0)).unwrap();
    agent.step().unwrap();

    let (sb3, learner) = (Fixture::new("sac"), &mut agent.learner);
    let mut batch = agent.experience.sample().unwrap();
    sb3.fill(&mut batch);
    sb3.warm_up("actor", &mut learner.actor, &mut learner.actor_optimizer);
    sb3.warm_up("critics", &mut learner.critics, &mut learner.critic_optimizer);
    sb3.load("target.before", &mut learner.target);

    let (noise, mut parts) =
        (["noise", "next_noise"].map(|key| sb3.tensor(key)), vec!["actor", "critics"]);
    let losses = learner.update(batch, noise, |grads| sb3.check_grads(parts.pop().unwrap(), grads));
    let [critic, actor, _, ent_coef] = losses.unwrap();
    assert!(parts.is_empty());
    assert_eq!(
        *learner.compile_status() == Status::Compiled,
        compile,
        "{}",
        learner.compile_status()
    );
    sb3.check_number("critic_loss", critic.into_scalar());
    sb3.check_number("actor_loss", actor.into_scalar());
    sb3.check_number("ent_coef", ent_coef.into_scalar());
    sb3.check_weights("actor", &learner.actor);
    sb3.check_weights("critics", &learner.critics);
    sb3.check_weights("target", &learner.target);
}
