//! Exported models give Stoke's own results in onnxruntime.

use std::fs;
use std::path::Path;

use burn::module::Module;
use burn::nn::attention::{MhaInput, MultiHeadAttentionConfig};
use burn::nn::conv::{Conv1dConfig, Conv2dConfig, ConvTranspose2dConfig};
use burn::nn::gru::GruConfig;
use burn::nn::pool::MaxPool2dConfig;
use burn::nn::{EmbeddingConfig, GroupNormConfig, LinearConfig, PaddingConfig2d, Relu};
use burn::tensor::activation::{gelu, log_softmax, silu, softplus};
use burn::tensor::ops::{InterpolateMode, InterpolateOptions};
use burn::tensor::{DType, Device, Distribution, IndexingUpdateOp, Tensor, module, s};
use serde_json::{Value, json};
use stoke_compile::onnx::{self, Port};
use stoke_envs::Observation;
use stoke_spaces::{Batch, BoxSpace, Discrete, MultiDiscrete, Space};

use crate::noise::Noise;
use crate::python;

/// Exports a function of `[rows, 72]`, and writes what it gives in eager Burn.
fn case<M: Module>(
    folder: &Path,
    name: &str,
    module: &M,
    function: impl Fn(&M, Tensor<2>) -> Tensor<2>,
) {
    let device = &Device::flex();
    let input = Tensor::random([5, 72], Distribution::Uniform(-1.0, 1.0), device);
    let output = function(&module.valid(), input.clone());
    let ports =
        [("x", 72), ("y", output.dims()[1])].map(|(name, len)| Port::new(name, DType::F32, &[len]));
    let wrapped = |module: &M, x: Vec<Tensor<2>>| Ok(vec![function(module, x[0].clone())]);
    let bytes = onnx::export(module, device, &ports[..1], &ports[1..], wrapped);
    fs::write(
        folder.join(format!("{name}.onnx")),
        bytes.unwrap_or_else(|it| panic!("{name}: {it}")),
    )
    .unwrap();
    let [x, y] = [input, output].map(|it| it.try_into_vec_as::<f32>().unwrap());
    fs::write(folder.join(format!("{name}.json")), json!({ "x": x, "y": y }).to_string()).unwrap();
}

#[test]
#[ignore = "needs Python"]
fn each_kind_of_layer_is_exported() {
    let (folder, device) = (tempfile::tempdir().unwrap(), &Device::flex());
    let (path, images) = (folder.path(), |x: Tensor<2>| x.reshape([-1, 2, 6, 6]));
    let steps = |x: Tensor<2>| x.reshape([-1, 9, 8]);
    device.seed(0);

    let conv =
        Conv2dConfig::new([2, 4], [3, 2]).with_groups(2).with_stride([2, 1]).with_dilation([1, 2]);
    let layers = (
        conv.with_padding(PaddingConfig2d::Explicit(1, 0, 2, 1)).init(device),
        GroupNormConfig::new(2, 4).init(device),
    );
    case(path, "convolution", &layers, |(conv, norm), x| {
        let maps = gelu(norm.forward(conv.forward(images(x))));
        MaxPool2dConfig::new([2, 2]).init().forward(maps).flatten(1, 3)
    });
    let up = ConvTranspose2dConfig::new([2, 3], [3, 4]).with_stride([2, 2]).with_padding([1, 2]);
    case(path, "transposed", &up.init(device), |up, x| up.forward(images(x)).flatten(1, 3));
    let signal = Conv1dConfig::new(9, 2, 3).with_stride(3).init(device);
    case(path, "signal", &signal, |conv, x| silu(conv.forward(steps(x))).flatten(1, 2));
    let layers =
        (GruConfig::new(8, 4, true).init(device), MultiHeadAttentionConfig::new(4, 2).init(device));
    case(path, "sequence", &layers, |(gru, attention), x| {
        attention.forward(MhaInput::self_attn(gru.forward(steps(x), None))).context.flatten(1, 2)
    });
    case(path, "words", &EmbeddingConfig::new(4, 2).init(device), |words, x| {
        words.forward((x.abs() * 3.9).int()).flatten(1, 2)
    });
    case(path, "movement", &LinearConfig::new(72, 3).init(device), |head, x| {
        let (corner, logits) =
            (steps(x.clone()).slice(s![.., 1..7;2, ..3]).flip([2]), head.forward(x.clone()));
        let placed = steps(x).slice_assign(s![.., ..3, 1..4], corner).flatten(1, 2);
        let best = logits.clone().argmax(1);
        let bumped = logits.clone().scatter(
            1,
            best.clone(),
            logits.clone().gather(1, best),
            IndexingUpdateOp::Add,
        );
        Tensor::cat(vec![placed, log_softmax(bumped, 1), softplus(logits, 1.0)], 1)
    });
    python::run("onnx_check", "check", path);
}

#[test]
#[ignore = "needs Python"]
fn sorts_scans_scatters_and_rarer_functions_are_exported() {
    use IndexingUpdateOp::{Assign, Max, Min, Mul};
    let (folder, device) = (tempfile::tempdir().unwrap(), &Device::flex());
    let case = |name, function: fn(Tensor<3>) -> Vec<Tensor<3>>| {
        case(folder.path(), name, &Relu, |_, x| {
            let results = function(x.reshape([-1, 9, 8])).into_iter();
            Tensor::cat(results.map(|result| result.flatten(1, 2)).collect(), 1)
        });
    };
    device.seed(0);

    case("sorts", |x| {
        let tied = (x.clone() * 2.0).round().sort(2);
        vec![x.clone().argsort(1).float(), x.clone().topk(3, 2), x.median(1), tied]
    });
    case("scans", |x| {
        vec![x.clone().cumsum(1), x.clone().cumprod(2), x.clone().cummax(1), x.prod_dim(1)]
    });
    case("scatters", |x| {
        let (indices, picks) = (x.clone().argsort(1).narrow(1, 0, 4), x.clone().narrow(1, 5, 4));
        let scatter = |update| x.clone().scatter(1, indices.clone(), picks.clone(), update);
        [Assign, Mul, Max, Min].map(scatter).into()
    });
    case("functions", |x| {
        let (half, other) = (x.clone() * 0.5, x.clone().flip([2]));
        vec![
            half.clone().tan() + half.clone().asin() * half.clone().acos() + x.clone().atan(),
            x.clone().sinh() + x.clone().cosh() * half.atanh() + (x.clone() + 2.5).acosh().asinh(),
            x.clone().atan2(other.clone()) + x.clone().hypot(other.clone()),
            x.remainder(other),
        ]
    });
    case("resampling", |x| {
        let (images, grid) = (x.clone().reshape([-1, 2, 6, 6]), x.clone().reshape([-1, 6, 6, 2]));
        let options = InterpolateOptions::new(InterpolateMode::Bilinear).with_output_size([4, 9]);
        let resized = module::interpolate(images.clone(), options);
        let sampled = images.grid_sample_2d(grid * 1.2, InterpolateMode::Bilinear);
        [resized, sampled, x.unfold(1, 3, 2)].map(|maps| maps.flatten(2, 3)).into()
    });
    python::run("onnx_check", "check", folder.path());
}

#[test]
fn what_has_no_form_for_every_batch_is_refused() {
    let (device, port) = (&Device::flex(), |name| [Port::new(name, DType::F32, &[2])]);
    let layer = LinearConfig::new(2, 2).init(device);
    let refusal = |output, function: fn(Tensor<2>) -> Tensor<2>| {
        let wrapped = |_: &_, x: Vec<Tensor<2>>| Ok(vec![function(x[0].clone())]);
        onnx::export(&layer, device, &port("x"), &port(output), wrapped).unwrap_err().to_string()
    };
    assert!(refusal("y", |x| x.clone() - x.mean_dim(0)).contains("depends on the batch size"));
    assert!(refusal("y", |x| x.cumsum(0)).contains("depends on the batch size"));
    assert!(refusal("y", |x| x.sum_dim(1)).contains("[[2, 1]], and not [[2, 2]]"));
    assert!(refusal("x", |x| x).contains("a name of its own"));
}

/// Trains for a moment, exports, and writes the policy's own actions for some observations.
fn policy_case(folder: &Path, name: &str, settings: &str, spaces: [&Space; 2], ports: &[&str]) {
    let mut env = Noise::new(spaces, ports.contains(&"action_mask"));
    let mut policy = env.clone().train(settings, &folder.join(name));
    policy.export(folder.join(format!("{name}.onnx"))).unwrap_or_else(|it| panic!("{name}: {it}"));

    let mut rows = Value::from_iter(ports.iter().chain(&["action"]).map(|port| (*port, json!([]))));
    let mut seen = Observation::new(spaces[0]);
    for _ in 0..12 {
        env.observe(&mut seen).unwrap();
        let leaves = Batch::stack([seen.sample()]).unwrap();
        let leaves = leaves.leaves().map(|leaf| leaf.to_sample(0).unwrap().squash());
        let mask = seen.action_mask().map(|mask| mask.iter().map(|&it| f32::from(it)).collect());
        let values = leaves.chain(mask).chain([policy.act(&seen).unwrap().squash()]);
        for (port, values) in ports.iter().chain(&["action"]).zip(values) {
            rows[port].as_array_mut().unwrap().push(values.into());
        }
    }
    fs::write(folder.join(format!("{name}.json")), rows.to_string()).unwrap();
}

#[test]
#[ignore = "needs Python"]
fn each_algorithm_and_kind_of_space_is_exported() -> stoke_spaces::Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let case =
        |name, settings, spaces, ports| policy_case(folder.path(), name, settings, spaces, ports);
    // Its last element hardly varies.
    let vector = &Space::from(BoxSpace::new(&[-50f32, 0.0, 100.0], &[50.0, 1.0, 100.001], &[3])?);
    let narrow = &Space::from(BoxSpace::new(&[-0.01f32, 1.0], &[0.01, 5.0], &[2])?);
    let grid = &Space::uniform_box(-1f64, 1.0, &[2, 2])?;
    let choice = &Space::from(Discrete::with_start(4, -2)?);
    let choices = &Space::from(MultiDiscrete::new(&[2, 3], &[1, -1], &[2])?);
    let (switches, image) =
        (&Space::multi_binary(3)?, &Space::uniform_box(0u8, 255, &[40, 36, 3])?);
    let dict = &Space::dict([
        ("action", choice.clone()),
        ("camera", image.clone()),
        ("joints", vector.clone()),
    ])?;
    let tuple = &Space::tuple([choices.clone(), switches.clone()])?;
    let one = &["observation"][..];

    case("clipped", "algo=ppo normalize_observations=true", [vector, narrow], one);
    case("doubles", "algo=ppo policy.activation=elu policy.layer_norm=true", [choice, grid], one);
    case(
        "tuple",
        "algo=ppo policy.activation=leaky_relu",
        [tuple, switches],
        &["observation.0", "observation.1"],
    );
    case("lstm", "algo=ppo policy.lstm=8", [switches, grid], one);
    case(
        "dict",
        "algo=ppo normalize_observations=true",
        [dict, grid],
        &["observation.action", "camera", "joints"],
    );
    case("choices", "algo=ppo", [choices, choices], one);
    case(
        "squashed",
        "algo=sac normalize_observations=true policy.hidden=[8]",
        [vector, narrow],
        one,
    );
    case("image", "algo=dqn", [image, choice], one);
    case("masked", "algo=dqn", [vector, choice], &["observation", "action_mask"]);
    python::run("onnx_check", "check", folder.path());
    Ok(())
}
