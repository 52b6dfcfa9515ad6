//! A training that began in PyTorch goes on here.

use std::error::Error;

use burn::module::Module;
use burn::nn::attention::{MhaInput, MultiHeadAttention, MultiHeadAttentionConfig};
use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::{GroupNorm, GroupNormConfig, Linear, LinearConfig, Lstm, LstmConfig};
use burn::tensor::activation::relu;
use burn::tensor::{Device, Tensor};
use stoke_backend::{Entry, Stateful};
use stoke_ckpt::{Weights, digest};
use stoke_optim::{AdamWConfig, Grads};

use crate::python;

/// The twin of the model in `training.py`.
#[derive(Module, Debug)]
struct Model {
    conv: Conv2d,
    norm: GroupNorm,
    lstm: Lstm,
    attention: MultiHeadAttention,
    head: Linear,
}

impl Model {
    fn new(device: &Device) -> Self {
        Self {
            conv: Conv2dConfig::new([2, 4], [3, 3]).init(device),
            norm: GroupNormConfig::new(2, 4).init(device),
            lstm: LstmConfig::new(9, 8, true).init(device),
            attention: MultiHeadAttentionConfig::new(8, 2).with_dropout(0.0).init(device),
            head: LinearConfig::new(8, 3).init(device),
        }
    }

    fn forward(&self, images: Tensor<4>) -> Tensor<2> {
        let maps = relu(self.norm.forward(self.conv.forward(images)));
        let steps = self.lstm.forward(maps.flatten(2, 3), None).0;
        let context = self.attention.forward(MhaInput::self_attn(steps.clone())).context;
        self.head.forward(steps + context).mean_dim(1).squeeze_dim(1)
    }
}

#[test]
#[ignore = "needs Python"]
fn twenty_steps_there_and_twenty_here_are_forty_there() -> Result<(), Box<dyn Error>> {
    let (folder, device) = (tempfile::tempdir()?, &Device::flex().autodiff());
    python::run("training", "save", folder.path());
    let end = Weights::open(folder.path().join("end"))?;
    let images: Tensor<5> = python::tensor(&end, "images", device);
    let targets: Tensor<3> = python::tensor(&end, "targets", device);
    for name in ["in_order", "sorted", "named"] {
        let mut model = Model::new(device);
        let config = AdamWConfig::new(1.0).with_eps(1e-6).with_weight_decay(0.1).with_warmup(30);
        let mut optim = config.init(&model)?;

        let file = Weights::open(folder.path().join(name))?;
        let weights = file.subtree("model")?;
        weights.load_into(&mut model)?;
        file.optimizer("optimizer")
            .with_scheduler("scheduler")
            .load_into(&mut optim, &model, &weights)?;
        for step in file.value::<usize>("epoch")?..40 {
            let output = model.forward(images.clone().narrow(0, step, 1).squeeze_dim(0));
            let loss = (output - targets.clone().narrow(0, step, 1).squeeze_dim(0)).square().mean();
            let grads = Grads::of(&model, &loss.backward());
            optim.step(&mut model, grads)?;
        }
        python::assert_close(&Weights::of(&model)?, &end.subtree("model")?, 1e-5);
    }

    let file = Weights::open(folder.path().join("twins"))?;
    let model = [(); 2].map(|()| LinearConfig::new(2, 2).with_bias(false).init(device));
    let (weights, mut optim) = (file.subtree("model")?, AdamWConfig::new(1.0).init(&model)?);
    let (adam, fresh) = (file.optimizer("adam"), digest(&optim)?);
    for (state, cause) in [
        (adam.clone(), "in several ways; name them with `with_names`"),
        (adam.clone().with_names(["1.weight"]), "1 names for 2 parameters"),
        (adam.clone().with_names(["1.weight", "1.weight"]), "named twice"),
        (adam.clone().with_names(["1.weight", "2.weight"]), "no parameter `2.weight`"),
        (file.optimizer("sgd"), "only Adam and AdamW"),
        (file.optimizer("coupled"), "adds its `weight_decay` to the gradients"),
        (file.optimizer("rates").with_names(["0.weight", "1.weight"]), "`lr` 0.5, and has 1 here"),
    ] {
        let message = state.load_into(&mut optim, &model, &weights).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(digest(&optim)?, fresh);
    let (adam, usual) = (adam.with_names(["1.weight", "0.weight"]), AdamWConfig::new(1.0));
    for (config, cause) in [
        (usual.clone().with_betas(0.9, 0.95), "`betas.1` 0.999, and has 0.95"),
        (usual.clone().with_eps(1e-5), "`eps` 0.00000001, and has 0.00001"),
        (usual.with_weight_decay(0.0), "`weight_decay` 0.01, and has 0"),
    ] {
        let mut other = config.init(&model)?;
        let message = adam.load_into(&mut other, &model, &weights).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
        adam.clone().with_other_settings().load_into(&mut other, &model, &weights)?;
    }
    adam.load_into(&mut optim, &model, &weights)?;
    // One step makes the mean a tenth of the gradient, which was 2.
    let mean = optim.state_dict().get("state.1.weight.exp_avg").and_then(Entry::as_tensor).cloned();
    assert!(mean.unwrap().to_data()?.iter::<f32>().all(|it| (it - 0.2).abs() < 1e-6));
    assert_eq!((optim.steps(), optim.lr()), (1, 1e-3));
    Ok(())
}
