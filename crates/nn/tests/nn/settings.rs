//! Shapes, filters and impossible settings.

use burn::module::Module;
use burn::nn::conv::{Conv1d, Conv1dConfig};
use burn::nn::{Embedding, EmbeddingConfig, Lstm, LstmConfig};
use burn::tensor::Tensor;
use stoke_backend::Stateful;
use stoke_nn::distribution::{Categorical, Gaussian, MultiCategorical};
use stoke_nn::{
    DictEncoderConfig, Init, Mlp, MlpConfig, Multiply, NatureCnnConfig, SpectralLayers, init_lstm,
    init_lstm_uniform,
};
use stoke_rng::Rng;

use crate::{assert_says, device, values};

#[test]
fn an_mlp_takes_any_leading_dimensions() {
    for layer_norm in [false, true] {
        let config = MlpConfig::new(3, 2).with_hidden([4]).with_layer_norm(layer_norm);
        let mlp = config.init(&device(), &mut Rng::new(0)).unwrap();
        let one = mlp.forward(Tensor::<1>::ones([3], &device())).try_into_vec_as::<f32>().unwrap();
        let many = mlp.forward(Tensor::<4>::ones([2, 1, 3, 3], &device()));
        assert_eq!(many.dims(), [2, 1, 3, 2]);
        assert_eq!(many.try_into_vec_as::<f32>().unwrap(), one.repeat(6));
        assert!(mlp.to_string().contains("Linear"));
    }
    assert_eq!(
        Multiply::new(1.5).forward(Tensor::<1>::ones([1], &device())).into_scalar::<f32>(),
        1.5
    );
}

#[test]
fn impossible_settings_are_named() {
    let (device, rng) = (&device(), &mut Rng::new(0));
    let base = || MlpConfig::new(3, 2).with_hidden([4]);
    for (config, expected) in [
        (base().with_hidden([4, 0]), "`layers.1`"),
        (base().with_hidden([usize::MAX]), "`layers.0`"),
        (base().with_width_and_depth(4, usize::MAX), "`hidden`"),
        (base().with_multiplier(f64::NAN), "`multiplier`"),
        (base().with_spectral_norm(SpectralLayers::Chosen(vec![2])), "places from 0 to 1"),
        (base().with_power_iterations(0), "`power_iterations`"),
        (base().with_output_init(Init::Orthogonal(f64::INFINITY)), "finite gain"),
    ] {
        assert_says(config.init(device, rng), expected);
    }
    assert_says(NatureCnnConfig::new([84, 84, 4]).init(device, rng), "at least [1, 36, 36]");
    let dict = || DictEncoderConfig::new().with_vector("goal", 2);
    assert_says(dict().with_image("eye", [1, 8, 8]).init(device, rng), "`eye`");
    assert_says(dict().with_vector("goal", 2).init(device, rng), "`goal` must be given once");

    let zeros = |shape| Tensor::<2>::zeros(shape, device);
    let encoder = dict().with_vector("speed", 1).init(device, rng).unwrap();
    assert_says(
        encoder.forward([("goal", zeros([4, 3])), ("sped", zeros([4, 1]))]),
        "`speed` is missing; `sped` is unexpected; `goal` is [4, 3], expected [4, 2]",
    );
    assert_says(Categorical::new(zeros([2, 0])), "`logits`");
    assert_says(
        Categorical::new(zeros([2, 3])).unwrap().with_mask(zeros([2, 2]).bool()),
        "`allowed`",
    );
    assert_says(MultiCategorical::new(zeros([2, 4]), &[2, 3]), "of shape [2, 5]");
    assert_says(Gaussian::new(zeros([2, 3]), zeros([2, 1])), "`log_std`");
}

#[derive(Module, Debug)]
struct Mixed {
    mlps: Vec<Mlp>,
    conv: Option<Conv1d>,
    words: Embedding,
    memory: Lstm,
}

/// The modules, two levels deep, whose values `change` changes.
fn changed(change: impl FnOnce(&mut Mixed, &mut Rng) -> stoke_nn::Result<()>) -> Vec<String> {
    let mut model = Mixed {
        mlps: vec![MlpConfig::new(2, 2).init(&device(), &mut Rng::new(0)).unwrap()],
        conv: Some(Conv1dConfig::new(2, 2, 3).init(&device())),
        words: EmbeddingConfig::new(2, 2).init(&device()),
        memory: LstmConfig::new(2, 2, true).with_input_forget(true).init(&device()),
    };
    let before = stoke_backend::deep_clone(&model);
    change(&mut model, &mut Rng::new(1)).unwrap();
    assert!(model.conv.as_ref().unwrap().weight.is_require_grad());
    let paths = model.state_dict().into_iter().map(|(path, _)| path);
    let differs = paths.filter(|path| values(&model, path) != values(&before, path));
    let mut roots: Vec<_> =
        differs.map(|path| path.split('.').next().unwrap().to_owned()).collect();
    roots.dedup();
    roots
}

#[test]
fn an_initialiser_draws_only_its_own_layers() {
    let init = Init::KaimingNormal;
    assert_eq!(changed(|model, rng| init.apply(model, rng)), ["conv", "mlps"]);
    assert_eq!(
        changed(|model, rng| init.apply_where(model, rng, |_, kind| kind == "Linear")),
        ["mlps"]
    );
    assert_eq!(changed(init_lstm), ["memory"]);
    assert_eq!(changed(init_lstm_uniform), ["memory"]);

    let mut words = EmbeddingConfig::new(2, 2).init(&device());
    assert_says(init.apply(&mut words, &mut Rng::new(0)), "no Linear layer or convolution");
    assert_says(init_lstm(&mut words, &mut Rng::new(0)), "no LSTM");
    assert_says(init_lstm_uniform(&mut words, &mut Rng::new(0)), "no LSTM");
}

/// PyTorch's `nn.LSTM(3, 256)` draws everything from ±1/16, whatever its inputs.
#[test]
fn a_uniform_lstm_fills_pytorchs_range_in_each_weight_and_bias() {
    let mut lstm = LstmConfig::new(3, 256, true).init(&device());
    init_lstm_uniform(&mut lstm, &mut Rng::new(0)).unwrap();
    let paths: Vec<_> = lstm.state_dict().into_iter().map(|(path, _)| path).collect();
    assert_eq!(paths.len(), 16);
    for path in paths {
        let values = values(&lstm, &path);
        for sign in [1.0, -1.0] {
            let most = values.iter().fold(0f32, |most, x| most.max(sign * x));
            assert!((0.055..=0.0625).contains(&most), "{path} reaches {}", sign * most);
        }
    }
}

#[test]
fn an_mlp_drops_units_only_in_training_mode() {
    let config = MlpConfig::new(3, 4).with_hidden([256]).with_dropout(0.5);
    let mlp = config.init(&device(), &mut Rng::new(0)).unwrap();
    let varies = |mlp: &Mlp| {
        let run = || mlp.forward(Tensor::<2>::ones([1, 3], &device())).into_data();
        run() != run()
    };
    assert!(varies(&mlp) && !varies(&mlp.valid()) && varies(&mlp.valid().train()));
}
