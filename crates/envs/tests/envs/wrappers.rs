use stoke_envs::{
    CartPole, ChannelOrder, ClipAction, Env, EpisodeStatistics, Error, Frame, FrameStack,
    Observation, Pendulum, RescaleAction, SyncVecEnv, TimeLimit, VecEnv, check_env,
};
use stoke_spaces::{Batch, BoxSpace, Sample, Space};

use crate::support::{Script, reloaded};

fn started(env: &mut impl Env) -> Observation {
    let mut seen = Observation::new(&env.observation_space());
    env.reset(Some(0), &mut seen).unwrap();
    seen
}

/// A 2 x 2 RGB image of the bytes 0 to 11, and the step count.
fn camera() -> Script {
    let high: Vec<u8> = (100..112).collect();
    let image = BoxSpace::new(&[0], &high, &[2, 2, 3]).unwrap().into();
    let space = Space::ordered_dict([("time", Space::discrete(9).unwrap()), ("image", image)]);
    Script::new(space.unwrap(), |count, _, out| {
        out.sample_mut().get_mut("time")?.set(&[count as i64])?;
        Ok(out.sample_mut().get_mut("image")?.set(&(0..12).collect::<Vec<u8>>())?)
    })
}

/// Observes the action that it was given.
fn echo() -> Script {
    let space: Space = BoxSpace::new(&[0.0_f32, -3.0], &[10.0, 1.0], &[2]).unwrap().into();
    let env = Script::new(space.clone(), |_, action, out| {
        out.set(action.map_or(Ok(&[0.0_f32; 2][..]), Sample::as_slice)?)
    });
    Script { actions: space, length: 99, ..env }
}

fn echoed(env: &mut impl Env, action: [f32; 2]) -> Result<Vec<f32>, Error> {
    let mut seen = started(env);
    env.step(&Sample::vector(&action), &mut seen)?;
    Ok(seen.sample().as_slice()?.to_vec())
}

#[test]
fn episode_statistics_come_with_the_last_step_and_survive_a_restore() {
    let make = || EpisodeStatistics::new(Script { reward: 2.0, ..Script::counter() });
    let mut env = make();
    for _ in 0..3 {
        let mut seen = started(&mut env);
        for last in [false, false, true] {
            let state = reloaded(&env.save().unwrap());
            env.restore(&make().save().unwrap()).unwrap();
            env.restore(&state).unwrap();
            env.step(&Sample::discrete(0), &mut seen).unwrap();
            assert_eq!(seen.info().get("episode_return"), last.then_some(6.0));
            assert_eq!(seen.info().get("episode_length"), last.then_some(3.0));
        }
    }
}

#[test]
fn the_final_frame_stack_is_whole_and_the_next_is_fresh() {
    let mut envs = SyncVecEnv::new(vec![FrameStack::new(Script::counter(), 3).unwrap()]).unwrap();
    assert_eq!(*envs.observation_space(), Space::uniform_box(0.0_f32, 99.0, &[3, 1]).unwrap());
    let actions = Batch::zeros(envs.action_space(), 1);
    envs.reset(0).unwrap();
    for expected in [[0.0, 0.0, 1.0], [0.0, 1.0, 2.0], [0.0; 3]] {
        assert_eq!(
            envs.step(&actions).unwrap().observations().as_slice::<f32>().unwrap(),
            expected
        );
    }
    let step = envs.last_step();
    assert_eq!(step.final_observations().as_slice::<f32>().unwrap(), [1.0, 2.0, 3.0]);
    assert_eq!((step.info(0).get("count"), step.action_mask(0)), (Some(3.0), Some(&[true; 2][..])));
}

#[test]
fn each_leaf_is_stacked() {
    let mut env = FrameStack::new(camera(), 2).unwrap();
    let mut seen = started(&mut env);
    env.step(&Sample::discrete(0), &mut seen).unwrap();
    assert_eq!(seen.sample().get("time").unwrap().as_slice::<i64>().unwrap(), [0, 1]);
    assert_eq!(seen.sample().get("image").unwrap().shape(), [2, 2, 2, 3]);
    assert!(env.observation_space().contains(seen.sample()));
}

#[test]
fn a_stack_refuses_the_state_of_another_size() {
    let [mut two, three] = [2, 3].map(|frames| FrameStack::new(Script::counter(), frames).unwrap());
    assert!(matches!(two.restore(&three.save().unwrap()), Err(Error::InvalidState(_))));
}

#[test]
fn channels_move_first_and_back_with_their_bounds() {
    let planes = [0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11];
    let mut env = ChannelOrder::first(camera()).unwrap();
    let image = BoxSpace::new(&[0], &planes.map(|x: u8| x + 100), &[3, 2, 2]).unwrap();
    assert_eq!(*env.observation_space().leaves()[1].1, image.into());
    let seen = started(&mut env);
    assert_eq!(seen.sample().get("image").unwrap().as_slice::<u8>().unwrap(), planes);

    let mut back = ChannelOrder::last(env).unwrap();
    assert_eq!(back.observation_space(), camera().observation_space());
    assert_eq!(started(&mut back).sample(), started(&mut camera()).sample());

    let seen = started(&mut ChannelOrder::first(FrameStack::new(camera(), 2).unwrap()).unwrap());
    assert_eq!(seen.sample().get("image").unwrap().as_slice::<u8>().unwrap(), planes.repeat(2));
}

#[test]
fn rescaled_actions_span_the_envs_bounds() {
    let mut env = RescaleAction::new(echo(), -1.0, 1.0).unwrap();
    assert_eq!(env.action_space(), Space::uniform_box(-1.0_f32, 1.0, &[2]).unwrap());
    assert_eq!(echoed(&mut env, [-1.0, 1.0]).unwrap(), [0.0, 1.0]);
    assert_eq!(echoed(&mut env, [0.5, 0.0]).unwrap(), [7.5, -1.0]);
    assert!(matches!(echoed(&mut env, [1.5, 0.0]), Err(Error::InvalidAction(_))));
}

#[test]
fn clipped_actions_stay_in_bounds_and_nan_is_refused() {
    let mut env = ClipAction::new(echo()).unwrap();
    assert_eq!(echoed(&mut env, [4.0, 8.0]).unwrap(), [4.0, 1.0]);
    assert_eq!(echoed(&mut env, [1e30, -1e30]).unwrap(), [10.0, -3.0]);
    assert!(matches!(echoed(&mut env, [f32::NAN, 0.0]), Err(Error::InvalidAction(_))));
}

#[test]
fn what_cannot_be_built_is_refused() {
    for error in [
        FrameStack::new(CartPole::new(), 0).err(),
        FrameStack::new(CartPole::new(), usize::MAX).err(),
        ChannelOrder::first(CartPole::new()).err(),
        ClipAction::new(CartPole::new()).err(),
        RescaleAction::new(echo(), 1.0, 1.0).err(),
        RescaleAction::new(echo(), f64::NAN, 1.0).err(),
        RescaleAction::new(echo(), 0.0, f64::INFINITY).err(),
        RescaleAction::new(ClipAction::new(echo()).unwrap(), -1.0, 1.0).err(),
        Frame::new(2, 2, vec![0; 11]).err(),
        Frame::new(0, 2, Vec::new()).err(),
        Frame::new(usize::MAX, 2, vec![0; 3]).err(),
    ] {
        assert!(matches!(error, Some(Error::InvalidConfig(_))), "{error:?}");
    }
}

#[test]
fn a_tower_of_wrappers_saves_restores_and_renders() {
    let make = || {
        let env = EpisodeStatistics::new(TimeLimit::new(Pendulum::new(), 20)?);
        let env = ChannelOrder::last(FrameStack::new(FrameStack::new(env, 2)?, 4)?)?;
        ClipAction::new(RescaleAction::new(env, 0.0, 1.0)?)
    };
    let report = check_env(make);
    assert!(report.is_ok() && report.notes().is_empty(), "{report}");
    let mut env = make().unwrap();
    started(&mut env);
    assert_eq!(env.render().unwrap().unwrap().width, 500);
}
