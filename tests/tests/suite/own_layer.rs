//! A user's declared layer counts in decay groups, initialisers and PyTorch's files.

use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor};
use stoke_backend::{ParamKind, declare_buffer, declare_parameter};
use stoke_ckpt::Weights;
use stoke_nn::Init;
use stoke_optim::AdamWConfig;

#[derive(Module, Debug)]
struct NoisyLinear {
    bias_mu: Param<Tensor<1>>,
    weight_mu: Param<Tensor<2>>,
    weight_sigma: Param<Tensor<2>>,
    weight_epsilon: Param<Tensor<2>>,
}

#[test]
fn a_declared_layer_decays_is_drawn_and_has_pytorchs_layout() {
    declare_parameter::<NoisyLinear>("weight_mu", ParamKind::LinearWeight);
    declare_parameter::<NoisyLinear>("bias_mu", ParamKind::Bias);
    declare_parameter::<NoisyLinear>("weight_sigma", ParamKind::Transposed);
    declare_parameter::<NoisyLinear>("weight_epsilon", ParamKind::Transposed);
    declare_buffer::<NoisyLinear>("weight_epsilon");
    let device = Device::flex().autodiff();
    let [weight_mu, weight_sigma, weight_epsilon] =
        [(); 3].map(|()| Param::from_tensor(Tensor::ones([3, 2], &device)));
    let bias_mu = Param::from_tensor(Tensor::ones([2], &device));
    let mut model = vec![NoisyLinear { bias_mu, weight_mu, weight_sigma, weight_epsilon }];

    let optim = AdamWConfig::new(0.1).init(&model).unwrap();
    let decays: Vec<_> = optim.params().map(|it| (it.path, it.weight_decay)).collect();
    assert_eq!(decays, [("0.bias_mu", 0.0), ("0.weight_mu", 0.01), ("0.weight_sigma", 0.0)]);

    Init::Orthogonal(1.0).apply(&mut model, &mut stoke_rng::Rng::new(0)).unwrap();
    let (weight, largest) =
        (model[0].weight_mu.val(), |it: Tensor<2>| it.abs().max().into_scalar::<f32>());
    assert!(largest(weight.clone().transpose().matmul(weight) - Tensor::eye(2, &device)) < 1e-6);
    assert_eq!(
        [largest(model[0].bias_mu.val().unsqueeze()), largest(model[0].weight_sigma.val() - 1.0)],
        [0.0; 2]
    );

    let weights = Weights::of(&model).unwrap();
    assert!(
        weights
            .iter()
            .all(|(key, _, shape)| shape == if key == "0.bias_mu" { &[2][..] } else { &[2, 3] })
    );
    let drawn = model[0].weight_mu.val();
    model[0].weight_mu = Param::from_tensor(Tensor::zeros([3, 2], &device));
    weights.load_into(&mut model).unwrap();
    assert_eq!(largest(model[0].weight_mu.val() - drawn), 0.0);
}
