//! Weights from PyTorch and to it.

use burn::module::{Module, Param};
use burn::nn::activation::ActivationConfig;
use burn::nn::attention::{MhaInput, MultiHeadAttention, MultiHeadAttentionConfig};
use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::gru::{BiGru, BiGruConfig, Gru, GruConfig};
use burn::nn::transformer::{
    TransformerDecoder, TransformerDecoderConfig, TransformerDecoderInput, TransformerEncoder,
    TransformerEncoderConfig, TransformerEncoderInput,
};
use burn::nn::{
    BatchNorm, BatchNormConfig, BiLstm, BiLstmConfig, Embedding, EmbeddingConfig, GroupNormConfig,
    Lstm, LstmConfig, norm::Normalization,
};
use burn::tensor::{Device, Distribution, Tensor, s};
use stoke_ckpt::{Checkpoint, Weights, Writer, digest};
use stoke_nn::{
    Activation, Mlp, MlpConfig, NatureCnn, NatureCnnConfig, SpectralConv2d, SpectralLayers,
    SpectralNormConfig, Target,
};
use stoke_rng::Rng;

use crate::python;

/// The twin of the model in `exchange.py`.
#[derive(Module, Debug)]
struct Model {
    conv: Conv2d,
    batch_norm: BatchNorm,
    spectral_conv: SpectralConv2d,
    group_norm: Normalization,
    cnn: NatureCnn,
    words: Embedding,
    lstm: Lstm,
    both_ways: BiLstm,
    cell: Lstm,
    gru: Gru,
    both_gru: BiGru,
    deep: Vec<Lstm>,
    attention: MultiHeadAttention,
    /// With their norms last, and first.
    encoders: [TransformerEncoder; 2],
    decoders: [TransformerDecoder; 2],
    mlp: Mlp,
    target: Target<Mlp>,
    log_std: Param<Tensor<1>>,
}

impl Model {
    fn new() -> Self {
        let (device, rng) = (&Device::flex().autodiff(), &mut Rng::new(0));
        let lstm = || LstmConfig::new(4, 4, true).init(device);
        let mlp = MlpConfig::new(4, 4)
            .with_width_and_depth(4, 3)
            .with_activation(Activation::Tanh)
            .with_dropout(0.5);
        let mlp = mlp.with_layer_norm(true).with_spectral_norm(SpectralLayers::Last);
        Self {
            conv: Conv2dConfig::new([2, 4], [3, 3]).init(device),
            batch_norm: BatchNormConfig::new(4).init(device),
            spectral_conv: SpectralNormConfig::new()
                .conv2d(Conv2dConfig::new([4, 4], [2, 2]).init(device), rng)
                .unwrap(),
            group_norm: GroupNormConfig::new(2, 4).init(device).into(),
            cnn: NatureCnnConfig::new([2, 36, 36]).with_features(4).init(device, rng).unwrap(),
            words: EmbeddingConfig::new(5, 4).init(device),
            lstm: lstm(),
            both_ways: BiLstmConfig::new(4, 2, true).init(device),
            cell: lstm(),
            gru: GruConfig::new(4, 4, true).init(device),
            both_gru: BiGruConfig::new(4, 2, true).init(device),
            deep: vec![lstm(), lstm()],
            attention: MultiHeadAttentionConfig::new(4, 2).init(device),
            encoders: [false, true].map(|first| {
                let config = TransformerEncoderConfig::new(4, 6, 2, 2).with_norm_first(first);
                config.with_activation(ActivationConfig::Relu).init(device)
            }),
            decoders: [false, true].map(|first| {
                let config = TransformerDecoderConfig::new(4, 6, 2, 1).with_norm_first(first);
                config.with_activation(ActivationConfig::Relu).init(device)
            }),
            mlp: mlp.init(device, rng).unwrap(),
            target: Target::new(&MlpConfig::new(4, 4).with_hidden([4]).init(device, rng).unwrap()),
            log_std: Param::from_tensor(Tensor::random([4], Distribution::Default, device)),
        }
    }

    fn forward(&self, images: Tensor<4>) -> Tensor<3> {
        let maps =
            self.spectral_conv.forward(self.batch_norm.forward(self.conv.forward(images.clone())));
        let seen = self
            .group_norm
            .forward(maps)
            .slice(s![.., .., ..3, 0])
            .squeeze_dim::<3>(3)
            .swap_dims(1, 2);
        let steps = self.words.weight.val().narrow(0, 0, 3).unsqueeze() + seen;
        let first = steps.clone().narrow(1, 0, 1);
        let vectors = vec![
            self.cnn.forward(images).unsqueeze_dim(1),
            self.cell.forward(first.clone(), None).0,
            self.mlp.forward(first.clone()),
            self.target.forward(first),
        ];
        let encode = |x, it: &TransformerEncoder| it.forward(TransformerEncoderInput::new(x));
        let decode =
            |x, it: &TransformerDecoder| it.forward(TransformerDecoderInput::new(x, steps.clone()));
        let parts = vec![
            self.attention.forward(MhaInput::self_attn(steps.clone())).context,
            self.decoders.iter().fold(self.encoders.iter().fold(steps.clone(), encode), decode),
            self.lstm.forward(steps.clone(), None).0,
            self.both_ways.forward(steps.clone(), None).0,
            self.gru.forward(steps.clone(), None),
            self.both_gru.forward(steps.clone(), None).0,
            self.deep.iter().fold(steps, |x, layer| layer.forward(x, None).0),
            Tensor::cat(vectors, 1) + self.log_std.val().unsqueeze(),
        ];
        Tensor::cat(parts, 1)
    }
}

#[test]
#[ignore = "needs Python"]
fn pytorchs_models_give_the_same_outputs_here() {
    let folder = tempfile::tempdir().unwrap();
    python::run("exchange", "save", folder.path());
    let results = Weights::open(folder.path().join("results")).unwrap();
    let floats = |key| Vec::from_iter(results.tensor(key).unwrap().iter::<f32>());
    let images = python::tensor(&results, "images", &Device::flex());
    for name in ["current", "older"] {
        let open = |suffix| Weights::open(folder.path().join(format!("{name}{suffix}"))).unwrap();
        for weights in
            [open(".pt").subtree("agent.net").unwrap(), open(""), open(".f64"), open(".wrapped")]
        {
            let mut model = Model::new();
            weights.load_into(&mut model).unwrap();
            let output = model.valid().forward(images.clone()).try_into_vec_as::<f32>().unwrap();
            assert_eq!(output.len(), floats(name).len());
            for (found, expected) in output.into_iter().zip(floats(name)) {
                assert!(
                    (found - expected).abs() <= 1e-5 * expected.abs().max(1.0),
                    "{name}: {found} for {expected}"
                );
            }
        }
    }

    // Any part of a file of torch.save is an error, never a panic.
    for file in ["current.pt", "older.pt"] {
        let (whole, cut) =
            (std::fs::read(folder.path().join(file)).unwrap(), folder.path().join("cut"));
        for len in (0..whole.len()).step_by(whole.len() / 50) {
            std::fs::write(&cut, &whole[..len]).unwrap();
            assert!(Weights::open(&cut).is_err());
        }
    }
}

#[test]
#[ignore = "needs Python"]
fn stokes_models_give_the_same_outputs_in_pytorch() {
    #[derive(Module, Debug)]
    struct Results {
        images: Param<Tensor<4>>,
        output: Param<Tensor<3>>,
    }
    let (folder, model) = (tempfile::tempdir().unwrap(), Model::new());
    let images = Tensor::random([2, 2, 36, 36], Distribution::Default, &Device::flex());
    // This moves the running statistics.
    model.forward(images.clone().autodiff());
    Weights::of(&model)
        .unwrap()
        .into_cell("cell")
        .unwrap()
        .save(folder.path().join("exported"))
        .unwrap();

    let output = Param::from_tensor(model.valid().forward(images.clone()));
    let mut writer = Writer::new();
    writer
        .part("results", 1)
        .unwrap()
        .state(&Results { images: Param::from_tensor(images), output })
        .unwrap();
    writer.save(folder.path().join("stoke_results")).unwrap();
    python::run("exchange", "load", folder.path());
}

#[test]
fn what_is_exported_loads_again_and_what_does_not_fit_changes_nothing() {
    let (folder, source, mut model) = (tempfile::tempdir().unwrap(), Model::new(), Model::new());
    let path = folder.path().join("weights");
    Weights::of(&source).unwrap().rename("", "actor").unwrap().save(&path).unwrap();
    let (weights, before) = (Weights::open(&path).unwrap(), digest(&model).unwrap());
    let says = |result: Result<(), stoke_ckpt::Error>, expected: &str| {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(expected), "{message:?} lacks {expected:?}");
    };
    says(
        weights.subtree("act").map(drop),
        "no tensor under `act`; its keys begin with [\"actor\"]",
    );

    let weights = weights.subtree("actor").unwrap();
    let renamed = |from, to| weights.clone().rename(from, to);
    says(renamed("lstm", "gru").map(drop), "two tensors the key `gru.bias_hh_l0`");
    says(
        renamed("conv.bias", "b").unwrap().load_into(&mut model),
        "`conv.bias` is missing; `b` is unexpected",
    );
    let swapped = renamed("gru", "spare").unwrap().rename("lstm", "gru").unwrap();
    says(swapped.load_into(&mut model), "`gru.weight_ih_l0` is [16, 4], expected [12, 4]");
    assert_eq!(digest(&model).unwrap(), before);

    weights.load_into(&mut model).unwrap();
    assert_eq!(digest(&model).unwrap(), digest(&source).unwrap());
    assert_ne!(digest(&model).unwrap(), before);

    let mut listed = model.mlp.clone().valid();
    let flat =
        MlpConfig::new(4, 4).with_hidden([4]).init(&Device::flex(), &mut Rng::new(1)).unwrap();
    let as_list = Weights::of(&flat).unwrap().rename("", "layers").unwrap();
    says(as_list.load_into(&mut listed), "`norms.0.weight` is missing");
    let mut other = (*model.target).clone();
    as_list.load_into(&mut other).unwrap();
    assert_eq!(digest(&other).unwrap(), digest(&flat).unwrap());
}

#[test]
fn a_part_that_does_not_fit_lists_every_fault_and_changes_nothing() {
    let (folder, device) = (tempfile::tempdir().unwrap(), Device::flex());
    let init = |config: MlpConfig, seed| config.init(&device, &mut Rng::new(seed)).unwrap();
    let saved = init(MlpConfig::new(2, 1).with_hidden([3, 3]), 0);
    let mut other = init(MlpConfig::new(2, 1).with_hidden([3]).with_layer_norm(true), 1);
    let (path, before) = (folder.path().join("state"), digest(&other).unwrap());
    let mut writer = Writer::new();
    writer.part("model", 1).unwrap().state(&saved).unwrap();
    writer.save(&path).unwrap();
    let checkpoint = Checkpoint::open(&path).unwrap();
    let error = checkpoint.part("model", 1).unwrap().load_into(&mut other).unwrap_err();
    for fault in ["`norms.0.gamma` is missing", "`layers.2.weight` is unexpected", "[3, 3]"] {
        assert!(error.to_string().contains(fault), "{error}");
    }
    assert_eq!(digest(&other).unwrap(), before);
}

#[test]
fn attention_that_was_saved_under_burns_own_names_loads() {
    let [source, mut loaded] =
        [(); 2].map(|()| MultiHeadAttentionConfig::new(4, 2).init(&Device::flex()));
    let mut weights = Weights::of(&source.query).unwrap().rename("", "query").unwrap();
    for (name, layer) in
        [("key", &source.key), ("value", &source.value), ("output", &source.output)]
    {
        for field in ["weight", "bias"] {
            let data = Weights::of(layer).unwrap().tensor(field).unwrap();
            weights.insert(&format!("{name}.{field}"), data).unwrap();
        }
    }
    weights.load_into(&mut loaded).unwrap();
    assert_eq!(digest(&loaded).unwrap(), digest(&source).unwrap());
}

#[test]
#[ignore = "needs Python"]
fn containers_views_and_plain_values_are_read_and_no_code_runs() {
    let folder = tempfile::tempdir().unwrap();
    python::run("exchange", "containers", folder.path());
    let open = |name: &str| Weights::open(folder.path().join(name));
    for (name, key) in
        [("list", "0.weight"), ("tuple", "0.weight"), ("bare", "tensor"), ("module", "0.weight")]
    {
        let file = open(name).unwrap();
        assert_eq!(Vec::from_iter(file.iter().map(|it| (it.0, it.2))), [(key, &[2, 3][..])]);
    }
    for name in ["mixed_2", "mixed_5", "mixed_legacy", "mixed_unchecked"] {
        let file = open(name).unwrap();
        python::assert_close(&file.subtree("views").unwrap(), &open("views").unwrap(), 0.0);
        python::assert_close(&file.subtree("arrays").unwrap(), &open("views").unwrap(), 0.0);
        assert_eq!(
            file.value::<(u64, f64, f64)>("plain").unwrap(),
            (1 << 40, 0.5, f64::NEG_INFINITY)
        );
        assert_eq!(file.value::<Vec<f64>>("returns").unwrap(), [1.0, 2.0]);
        assert_eq!(file.value::<u8>("visits.a.b").unwrap(), 3);
        assert_eq!(file.value::<u8>("epoch").unwrap(), 7);
        assert_eq!(file.subtree("args").unwrap().value::<String>("env").unwrap(), "Pong");
        assert!(file.value::<u8>("absent").is_err() && file.value::<u8>("returns").is_err());
    }
    let arrays = Weights::open_pickle(folder.path().join("pickle")).unwrap().subtree("arrays");
    python::assert_close(&arrays.unwrap(), &open("views").unwrap(), 0.0);
    assert!(!folder.path().join("ran").exists());

    // A file that has checksums is still held to them.
    let mut bytes = std::fs::read(folder.path().join("bare")).unwrap();
    let ones = [1f32; 6].map(f32::to_le_bytes);
    let at = bytes.windows(24).position(|it| it == ones.as_flattened()).unwrap();
    bytes[at] ^= 1;
    std::fs::write(folder.path().join("damaged"), bytes).unwrap();
    assert!(open("damaged").unwrap().tensor("tensor").is_err());
    for (name, cause) in [
        ("deep", "nested more than 100"),
        ("bomb", "unfolds to more"),
        ("sparse", "no dense tensor"),
    ] {
        let message = open(name).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }

    // No changed byte of a pickle gives a panic.
    let (whole, changed) =
        (std::fs::read(folder.path().join("mixed_legacy")).unwrap(), folder.path().join("changed"));
    let opened = (0..whole.len()).filter(|&at| {
        let mut bytes = whole.clone();
        bytes[at] ^= 1 << (at % 8);
        std::fs::write(&changed, bytes).unwrap();
        Weights::open(&changed)
            .is_ok_and(|file| file.iter().all(|(key, ..)| file.tensor(key).is_ok()))
    });
    assert!((1..whole.len()).contains(&opened.count()));
}
