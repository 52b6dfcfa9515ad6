//! SAC on residual networks with LayerNorm, after SimBa (Lee et al., 2025).

use burn::nn::{LayerNorm, LayerNormConfig};
use stoke::prelude::*;

#[derive(Clone, Debug, Hyperparameters)]
pub(crate) struct Settings {
    #[setting(default = 32, check = count)]
    width: usize,
    #[setting(default = 1)]
    blocks: usize,
}

impl SacNetworks for Settings {
    const NAME: &str = "residual-sac";
    type Actor = Residual;
    type Critics = Twins;

    fn build(&self, task: &mut Task) -> AgentResult<(Residual, Twins)> {
        let (seen, actions) = (task.observations.flat_size(), task.action_width()?);
        let actor = Residual::new(self, seen, 2 * actions, task)?;
        let mut critic = || Residual::new(self, seen + actions, 1, task);
        Ok((actor, Twins { critics: [critic()?, critic()?] }))
    }
}

#[derive(Module, Debug)]
pub(crate) struct Residual {
    embedding: Mlp,
    blocks: Vec<(LayerNorm, Mlp)>,
    norm: LayerNorm,
    head: Mlp,
}

impl Residual {
    fn new(
        settings: &Settings,
        inputs: usize,
        outputs: usize,
        task: &mut Task,
    ) -> AgentResult<Self> {
        let (width, device) = (settings.width, task.device);
        let norm = || LayerNormConfig::new(width).init(device);
        let mut mlp = |inputs, hidden: &[usize], outputs| {
            MlpConfig::new(inputs, outputs).with_hidden(hidden.to_vec()).init(device, task.rng)
        };
        let block = |_| Ok((norm(), mlp(width, &[4 * width], width)?));
        let blocks = (0..settings.blocks).map(block).collect::<AgentResult<_>>()?;
        Ok(Self {
            embedding: mlp(inputs, &[], width)?,
            blocks,
            norm: norm(),
            head: mlp(width, &[], outputs)?,
        })
    }

    fn output(&self, input: Tensor<2>) -> Tensor<2> {
        let mut x = self.embedding.forward(input);
        for (norm, mlp) in &self.blocks {
            x = x.clone() + mlp.forward(norm.forward(x));
        }
        self.head.forward(self.norm.forward(x))
    }
}

impl Policy for Residual {
    fn forward(&self, input: &PolicyInput) -> stoke::rollout::Result<PolicyOutput> {
        Ok(PolicyOutput::new(SquashedGaussian::from_output(self.output(input.observations()))?))
    }
}

#[derive(Module, Debug)]
pub(crate) struct Twins {
    critics: [Residual; 2],
}

impl Critics for Twins {
    fn values(
        &self,
        observations: Tensor<2>,
        actions: Tensor<2>,
    ) -> stoke::agents::Result<Vec<Tensor<2>>> {
        let input = concat(observations, actions);
        Ok(self.critics.iter().map(|critic| critic.output(input.clone())).collect())
    }
}
