//! The defining properties of the initialisers.

use anyhow::{Context, Result, ensure};
use burn::module::Module;
use burn::nn::conv::Conv2dConfig;
use burn::nn::{LinearConfig, LstmConfig};
use burn::tensor::Device;
use stoke_backend::Stateful;
use stoke_nn::{Init, MlpConfig, SpectralLayers, init_lstm};
use stoke_rng::Rng;

use crate::fixture::{close, entry, floats};

fn drawn<M: Module>(mut module: M, init: Init) -> Result<(Vec<f32>, Vec<f32>)> {
    init.apply(&mut module, &mut Rng::new(0))?;
    Ok((floats(entry(&module, "weight")?)?, floats(entry(&module, "bias")?)?))
}

/// Checks that the rows, or the columns if there are fewer of them, are orthogonal and `gain` long.
fn is_orthogonal(matrix: &[f32], rows: usize, gain: f64) -> Result<()> {
    let cols = matrix.len() / rows;
    let at = |line, along| {
        f64::from(matrix[if rows <= cols { line * cols + along } else { along * cols + line }])
    };
    for a in 0..rows.min(cols) {
        for b in 0..=a {
            let dot: f64 = (0..rows.max(cols)).map(|along| at(a, along) * at(b, along)).sum();
            let expected = if a == b { gain * gain } else { 0.0 };
            ensure!((dot - expected).abs() < 1e-5, "lines {a} and {b} have the product {dot}");
        }
    }
    Ok(())
}

pub(crate) fn orthogonal(device: &Device) -> Result<()> {
    for (inputs, outputs) in [(1, 1), (1, 7), (33, 5), (5, 33), (64, 64), (128, 32)] {
        let (weight, bias) =
            drawn(LinearConfig::new(inputs, outputs).init(device), Init::Orthogonal(1.5))?;
        is_orthogonal(&weight, inputs, 1.5).with_context(|| format!("{inputs} x {outputs}"))?;
        ensure!(bias.iter().all(|bias| *bias == 0.0), "the bias is {bias:?}");
    }
    is_orthogonal(
        &drawn(Conv2dConfig::new([3, 8], [2, 2]).init(device), Init::Orthogonal(1.0))?.0,
        8,
        1.0,
    )
}

pub(crate) fn bounds_and_variance(device: &Device) -> Result<()> {
    // 14,400 weights each, so the variance's standard error is at most 1.2%.
    let linear = |init| drawn(LinearConfig::new(90, 160).init(device), init);
    let conv = |init| drawn(Conv2dConfig::new([20, 80], [3, 3]).init(device), init);
    type Draw<'a> = &'a dyn Fn(Init) -> Result<(Vec<f32>, Vec<f32>)>;
    for (draw, fan_in, fan_out) in [(&linear as Draw, 90f32, 160.0), (&conv, 180.0, 720.0)] {
        for (init, variance) in [
            (Init::Uniform, 1.0 / (3.0 * fan_in)),
            (Init::XavierUniform, 2.0 / (fan_in + fan_out)),
            (Init::KaimingNormal, 2.0 / fan_in),
        ] {
            let (weight, bias) = draw(init)?;
            let found = weight.iter().map(|x| x * x).sum::<f32>() / weight.len() as f32;
            ensure!(
                (found / variance - 1.0).abs() < 0.05,
                "{init:?} has variance {found}, expected {variance}"
            );
            let reach = |values: &[f32]| largest(values) / (3.0 * variance).sqrt();
            let (weight_reach, bias_reach) = match init {
                Init::Uniform => (0.99..=1.0, 0.9..=1.0),
                Init::XavierUniform => (0.99..=1.0, 0.0..=0.0),
                _ => (1.5..=4.0, 0.0..=0.0),
            };
            ensure!(
                weight_reach.contains(&reach(&weight)),
                "{init:?}'s weights reach {}",
                reach(&weight)
            );
            ensure!(bias_reach.contains(&reach(&bias)), "{init:?}'s biases reach {}", reach(&bias));
        }
    }
    Ok(())
}

fn largest(values: &[f32]) -> f32 {
    values.iter().fold(0.0, |largest, x| x.abs().max(largest))
}

pub(crate) fn lstm(device: &Device) -> Result<()> {
    let mut lstm = LstmConfig::new(8, 8, true).init(device);
    init_lstm(&mut lstm, &mut Rng::new(0))?;
    let (mut inputs, mut recurrent) = (Vec::new(), Vec::new());
    for gate in ["input", "forget", "cell", "output"] {
        let field = |field: &str| entry(&lstm, &format!("{gate}_gate.{field}"));
        inputs.extend(floats(field("input_transform.weight")?)?);
        recurrent.extend(floats(
            field("hidden_transform.weight")?.to_tensor::<2, burn::tensor::Float>()?.transpose(),
        )?);
        let bias = field("input_transform.bias")?.to_tensor::<1, burn::tensor::Float>()?
            + field("hidden_transform.bias")?.to_tensor()?;
        close(bias, &[f32::from(gate == "forget"); 8], 0.0)?;
    }
    ensure!(
        (0.37..=0.3873).contains(&largest(&inputs)),
        "the input weights reach {}",
        largest(&inputs)
    );
    is_orthogonal(&recurrent, 32, 1.0)
}

pub(crate) fn same_weights_as_on_the_cpu(device: &Device) -> Result<()> {
    let make = |device: &Device| {
        let config = MlpConfig::new(5, 3).with_hidden([9]).with_spectral_norm(SpectralLayers::Last);
        let mut mlp = config.init(device, &mut Rng::new(3))?;
        Init::Orthogonal(2.0)
            .apply_where(&mut mlp, &mut Rng::new(4), |path, _| path == "layers.0")?;
        anyhow::Ok(mlp)
    };
    let (here, on_cpu) = (make(device)?, make(&stoke_backend::device("cpu")?)?);
    for (path, _) in on_cpu.state_dict() {
        // The singular vectors are computed on the device.
        let tolerance = if path.ends_with(['u', 'v']) { 1e-4 } else { 0.0 };
        close(entry(&here, &path)?, &floats(entry(&on_cpu, &path)?)?, tolerance).context(path)?;
    }
    Ok(())
}
