//! The networks of the models.

use burn::module::Module;
use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::pool::MaxPool2dConfig;
use burn::nn::transformer::{
    TransformerEncoder, TransformerEncoderConfig, TransformerEncoderInput,
};
use burn::nn::{
    GroupNorm, GroupNormConfig, LayerNorm, LayerNormConfig, Linear, LinearConfig, Lstm, LstmConfig,
    LstmState, PaddingConfig2d,
};
use burn::tensor::activation::silu;
use burn::tensor::{Device, Tensor};

pub(super) type Activation = fn(Tensor<2>) -> Tensor<2>;

#[derive(Module, Debug)]
pub(super) struct Layers {
    linears: Vec<Linear>,
    /// One for each hidden layer, or none.
    norms: Vec<LayerNorm>,
}

impl Layers {
    pub(super) fn new(widths: &[usize], has_norms: bool, device: &Device) -> Self {
        let linears =
            widths.windows(2).map(|pair| LinearConfig::new(pair[0], pair[1]).init(device));
        let normed = widths[1..widths.len() - 1].iter().filter(|_| has_norms);
        let norms = normed.map(|&width| LayerNormConfig::new(width).init(device));
        Self { linears: linears.collect(), norms: norms.collect() }
    }

    pub(super) fn forward(&self, input: Tensor<2>, activation: Activation) -> Tensor<2> {
        let first = self.linears[0].forward(input);
        self.linears[1..].iter().enumerate().fold(first, |x, (at, linear)| {
            let x = self.norms.get(at).into_iter().fold(x, |x, norm| norm.forward(x));
            linear.forward(activation(x))
        })
    }
}

#[derive(Module, Debug)]
pub(super) struct RecurrentPolicy {
    encoder: Linear,
    lstm: Lstm,
    actor: Linear,
    critic: Linear,
}

impl RecurrentPolicy {
    pub(super) fn new(device: &Device) -> Self {
        let [encoder, actor, critic] =
            [[8, 64], [64, 4], [64, 1]].map(|[from, to]| LinearConfig::new(from, to).init(device));
        Self { encoder, lstm: LstmConfig::new(64, 64, true).init(device), actor, critic }
    }

    /// Logits and values, with a row for each step. `keep` multiplies the state before each.
    pub(super) fn forward(&self, x: Tensor<3>, keep: Option<Tensor<2>>) -> [Tensor<2>; 2] {
        let x = self.encoder.forward(x).tanh();
        let x = match keep {
            None => self.lstm.forward(x, None).0,
            Some(keep) => {
                let zeros = Tensor::zeros([x.dims()[0], 64], &x.device());
                let (mut state, mut steps) =
                    (LstmState::<2>::new(zeros.clone(), zeros), Vec::new());
                for (x, keep) in x.iter_dim(1).zip(keep.iter_dim(1)) {
                    let kept = state.map_state(|it: Tensor<2>| it * keep.clone());
                    let output;
                    (output, state) = self.lstm.forward(x, Some(kept));
                    steps.push(output);
                }
                Tensor::cat(steps, 1)
            }
        };
        [&self.actor, &self.critic].map(|head| head.forward(x.clone().flatten(0, 1)))
    }
}

#[derive(Module, Debug)]
pub(super) struct Images {
    stem: Conv2d,
    blocks: Vec<(GroupNorm, Conv2d)>,
    cell: Lstm,
    head: Linear,
}

impl Images {
    pub(super) fn new(device: &Device) -> Self {
        let conv = |inputs| {
            Conv2dConfig::new([inputs, 32], [3, 3]).with_padding(PaddingConfig2d::Same).init(device)
        };
        Self {
            stem: conv(3),
            blocks: (0..4).map(|_| (GroupNormConfig::new(1, 32).init(device), conv(32))).collect(),
            cell: LstmConfig::new(512, 512, true).init(device),
            head: LinearConfig::new(512, 5).init(device),
        }
    }

    pub(super) fn forward(&self, images: Tensor<4>, state: LstmState<2>) -> Tensor<2> {
        let pool = MaxPool2dConfig::new([2, 2]).init();
        let x = self.blocks.iter().fold(self.stem.forward(images), |x, (norm, conv)| {
            pool.forward(x.clone() + conv.forward(silu(norm.forward(x))))
        });
        let (_, state) = self.cell.forward(x.reshape([0, 1, -1]), Some(state));
        self.head.forward(state.hidden)
    }
}

#[derive(Module, Debug)]
pub(super) struct Transformer {
    encoder: TransformerEncoder,
    head: Linear,
}

impl Transformer {
    pub(super) fn new(device: &Device) -> Self {
        let encoder = TransformerEncoderConfig::new(128, 512, 4, 2).with_dropout(0.0).init(device);
        Self { encoder, head: LinearConfig::new(128, 4).init(device) }
    }

    pub(super) fn forward(&self, x: Tensor<3>) -> Tensor<3> {
        self.head.forward(self.encoder.forward(TransformerEncoderInput::new(x)))
    }
}
