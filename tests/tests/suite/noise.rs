//! An env of any spaces.

use std::path::Path;

use stoke_envs::{Env, Observation, Step};
use stoke_rng::Rng;
use stoke_spaces::{Sample, Space};
use stoke_train::{Catalog, Layers, Run, Shutdown, TrainedPolicy, World};

/// Shows random observations, and perhaps masks.
#[derive(Clone)]
pub(crate) struct Noise {
    spaces: [Space; 2],
    has_mask: bool,
    rng: Rng,
}

impl Noise {
    pub(crate) fn new(spaces: [&Space; 2], has_mask: bool) -> Self {
        Self { spaces: spaces.map(Space::clone), has_mask, rng: Rng::new(0) }
    }

    /// The policy of a run of 8 steps. `settings` are split at spaces.
    pub(crate) fn train(self, settings: &str, folder: &Path) -> TrainedPolicy {
        self.try_train(settings, folder).unwrap()
    }

    pub(crate) fn try_train(
        self,
        settings: &str,
        folder: &Path,
    ) -> stoke_train::Result<TrainedPolicy> {
        let (mut catalog, mut layers) = (Catalog::builtin(), Layers::new());
        catalog.envs_mut().register("Noise-v0", move || Ok(self.clone())).unwrap();
        let common = "env=Noise-v0 device=cpu seed=0 steps=8 eval_episodes=1 run_epochs=1";
        let own = match settings.starts_with("algo=ppo") {
            true => {
                "rollout_steps=8 sequence_length=4 update_epochs=1 policy.orthogonal_init=false"
            }
            false => "buffer_size=8 batch_size=2",
        };
        for assignment in [common, own, settings].iter().flat_map(|it| it.split(' ')) {
            layers.set(assignment).unwrap();
        }
        let run = Run::new(catalog.settings(&layers)?, folder, &World::single())?;
        run.train(&Shutdown::new(), |_| {})?;
        TrainedPolicy::load(&catalog, folder)
    }

    pub(crate) fn observe(&mut self, out: &mut Observation) -> stoke_envs::Result<()> {
        *out.sample_mut() = self.spaces[0].sample(&mut self.rng);
        if self.has_mask {
            let mask = Space::multi_binary(3)?.sample(&mut self.rng).squash();
            out.set_action_mask(&[mask[0] > 0.0, mask[1] > 0.0, mask[2] > 0.0, mask[0] == 0.0]);
        }
        Ok(())
    }
}

impl Env for Noise {
    fn observation_space(&self) -> Space {
        self.spaces[0].clone()
    }

    fn action_space(&self) -> Space {
        self.spaces[1].clone()
    }

    fn reset(&mut self, _: Option<u64>, out: &mut Observation) -> stoke_envs::Result<()> {
        self.observe(out)
    }

    fn step(&mut self, _: &Sample, out: &mut Observation) -> stoke_envs::Result<Step> {
        self.observe(out).map(|()| Step::new(1.0).with_terminated(true))
    }
}
