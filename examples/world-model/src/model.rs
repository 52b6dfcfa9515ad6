//! The network, in Burn's own layers.

use burn::module::Module;
use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::{
    Embedding, EmbeddingConfig, GroupNorm, GroupNormConfig, Linear, LinearConfig, Lstm, LstmConfig,
    LstmState, PaddingConfig2d,
};
use burn::tensor::activation::silu;
use burn::tensor::{Device, Int, Tensor};
use stoke_nn::Recurrent;

use crate::data::SIDE;

const CHANNELS: usize = 16;
const MEMORY: usize = 64;
/// The classes of each head: the sign of the reward, and whether the episode ends.
pub(crate) const CLASSES: [usize; 2] = [3, 2];

fn conv(inputs: usize, stride: usize, device: &Device) -> Conv2d {
    let config = Conv2dConfig::new([inputs, CHANNELS], [3, 3]).with_stride([stride; 2]);
    config.with_padding(PaddingConfig2d::Explicit(1, 1, 1, 1)).init(device)
}

/// A residual block whose norm the action scales and shifts, and a step down to half the size.
#[derive(Module, Debug)]
struct Block {
    norm: GroupNorm,
    action: Embedding,
    conv: Conv2d,
    down: Conv2d,
}

impl Block {
    fn new(device: &Device) -> Self {
        Self {
            norm: GroupNormConfig::new(2, CHANNELS).with_affine(false).init(device),
            action: EmbeddingConfig::new(2, 2 * CHANNELS).init(device),
            conv: conv(CHANNELS, 1, device),
            down: conv(CHANNELS, 2, device),
        }
    }

    fn forward(&self, x: Tensor<4>, actions: Tensor<2, Int>) -> Tensor<4> {
        let both = self.action.forward(actions).reshape([x.dims()[0], 2 * CHANNELS, 1, 1]) * 0.1;
        let [scale, shift] = [0, CHANNELS].map(|at| both.clone().narrow(1, at, CHANNELS));
        let normed = self.norm.forward(x.clone()) * (scale + 1.0) + shift;
        self.down.forward(x + self.conv.forward(silu(normed)))
    }
}

#[derive(Module, Debug)]
pub(crate) struct WorldModel {
    stem: Conv2d,
    blocks: [Block; 2],
    lstm: Lstm,
    hidden: Linear,
    heads: [Linear; 2],
}

impl WorldModel {
    pub(crate) fn new(device: &Device) -> Self {
        Self {
            stem: conv(2, 1, device),
            blocks: [(); 2].map(|()| Block::new(device)),
            lstm: LstmConfig::new(CHANNELS * (SIDE / 4).pow(2), MEMORY, true).init(device),
            hidden: LinearConfig::new(MEMORY, MEMORY).init(device),
            heads: CLASSES.map(|classes| LinearConfig::new(MEMORY, classes).init(device)),
        }
    }

    /// The logits of each head, with a row for each step of each sequence.
    pub(crate) fn forward(
        &self,
        frames: Tensor<5>,
        actions: Tensor<2, Int>,
        starts: Tensor<2>,
    ) -> [Tensor<2>; 2] {
        let [time, sequences] = actions.dims();
        let x = self.stem.forward(frames.flatten(0, 1));
        let x = self.blocks.iter().fold(x, |x, block| block.forward(x, actions.clone()));
        let zeros = Tensor::zeros([sequences, MEMORY], &x.device());
        let features = x.reshape([time as i64, sequences as i64, -1]);
        let (x, _) = self.lstm.unroll(features, starts, LstmState::new(zeros.clone(), zeros));
        let x = silu(self.hidden.forward(x.flatten(0, 1)));
        self.heads.each_ref().map(|head| head.forward(x.clone()))
    }
}
