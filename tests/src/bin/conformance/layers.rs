//! The layers of deep models, in a compiled function.

use anyhow::{Result, ensure};
use burn::module::{Module, Param};
use burn::nn::conv::{Conv1dConfig, Conv2dConfig, ConvTranspose1dConfig, ConvTranspose2dConfig};
use burn::nn::gru::GruConfig;
use burn::nn::interpolate::Interpolate2dConfig;
use burn::nn::pool::{
    AdaptiveAvgPool1dConfig, AdaptiveAvgPool2dConfig, AvgPool1dConfig, AvgPool2dConfig,
    MaxPool1dConfig, MaxPool2dConfig,
};
use burn::nn::{
    BatchNormConfig, DropoutConfig, EmbeddingConfig, GroupNormConfig, LstmConfig, LstmState,
    PaddingConfig1d, PaddingConfig2d, Relu, RmsNormConfig,
};
use burn::tensor::ops::{AttentionModuleOptions, PadMode};
use burn::tensor::{Device, Int, Tensor, module, s};
use stoke_backend::with_generator;
use stoke_compile::{Compiled, Status};
use stoke_nn::{BatchNorm, Dropout, Recurrent, Rng};

use crate::fixture::{fixture, floats};

/// On the CPU, it must compile.
fn check<M: Module, const D: usize, const E: usize>(
    name: &str,
    layer: M,
    device: &Device,
    forward: impl Fn(&M, Tensor<D>) -> Tensor<E>,
) -> Result<()> {
    let mut case = fixture!("layers", device)?.at(name);
    case.tolerance *= 2.0;
    let mut pair = (layer, Param::from_tensor(case.tensor::<D>("before.1")?));
    case.at("before").load_into(&mut pair)?;
    let mut compiled = Compiled::new(|(layer, x): &(M, Param<Tensor<D>>), factor: Tensor<E>| {
        let output = forward(layer, x.val());
        ((output.clone() * factor).reshape([-1]).sum_dim(0), output)
    });
    let ((_, output), grads) = compiled.loss(&mut pair, case.tensor("factor")?);
    let is_host = stoke_backend::instruction_set(device).is_some();
    ensure!((*compiled.status() == Status::Compiled) == is_host, "{name} {}", compiled.status());
    case.check("output", output)?;
    case.at("grads").check_grads(&grads)?;
    case.at("after").check_state(&pair)
}

/// Checks the layer's own `forward`.
macro_rules! layers {
    ($device:expr, $($name:literal $rank:literal: $layer:expr;)*) => {{
        $(check($name, $layer, $device, |layer, x: Tensor<$rank>| layer.forward(x))?;)*
        Ok(())
    }};
}

pub(crate) fn convolutions(device: &Device) -> Result<()> {
    layers! { device,
        "conv1d" 3: Conv1dConfig::new(4, 6, 3).with_stride(2).with_dilation(2).with_groups(2)
            .with_padding(PaddingConfig1d::Explicit(2, 2)).init(device);
        "conv2d" 4: Conv2dConfig::new([4, 6], [3, 2]).with_stride([2, 1]).with_dilation([1, 3])
            .with_groups(2).with_padding(PaddingConfig2d::Explicit(1, 2, 1, 2)).init(device);
        "transposed1d" 3: ConvTranspose1dConfig::new([4, 6], 3).with_stride(2).with_padding(1)
            .with_padding_out(1).with_groups(2).with_dilation(2).init(device);
        "transposed2d" 4: ConvTranspose2dConfig::new([4, 2], [4, 3]).with_stride([2, 3])
            .with_padding([1, 0]).with_padding_out([0, 2]).with_groups(2).init(device);
    }
}

pub(crate) fn pooling_and_resizing(device: &Device) -> Result<()> {
    let reflect = |_: &Relu, x: Tensor<4>| x.pad([(2, 0), (1, 2)], PadMode::Reflect);
    check("reflected", Relu, device, reflect)?;
    layers! { device,
        "max1d" 3: MaxPool1dConfig::new(3).with_stride(2).with_dilation(2)
            .with_padding(PaddingConfig1d::Explicit(1, 1)).init();
        "max2d" 4: MaxPool2dConfig::new([2, 3]).with_strides([2, 2]).with_ceil_mode(true)
            .with_padding(PaddingConfig2d::Explicit(0, 1, 0, 1)).init();
        "average1d" 3: AvgPool1dConfig::new(4).with_stride(3)
            .with_padding(PaddingConfig1d::Explicit(2, 2)).init();
        "average2d" 4: AvgPool2dConfig::new([3, 2]).with_strides([2, 3]).with_count_include_pad(false)
            .with_padding(PaddingConfig2d::Explicit(1, 1, 1, 1)).init();
        "adaptive1d" 3: AdaptiveAvgPool1dConfig::new(4).init();
        "adaptive2d" 4: AdaptiveAvgPool2dConfig::new([3, 4]).init();
        "nearest" 4: Interpolate2dConfig::new().with_output_size(Some([6, 7])).init();
    }
}

pub(crate) fn norms(device: &Device) -> Result<()> {
    layers! { device,
        "group_norm" 4: GroupNormConfig::new(2, 4).init(device);
        "rms_norm" 3: RmsNormConfig::new(11).init(device);
    }
}

pub(crate) fn attention_and_embeddings(device: &Device) -> Result<()> {
    check("embedding", EmbeddingConfig::new(5, 3).init(device), device, |words, x: Tensor<3>| {
        words.forward(x.clone().argmax(2).squeeze_dim(2)) * x.narrow(2, 0, 3)
    })?;
    check("products", Relu, device, |_, x: Tensor<4>| {
        x.clone().narrow(3, 0, 4).matmul(x.slice(s![.., ..1, ..4]))
    })?;
    check("attention", Relu, device, |_, x: Tensor<4>| {
        let part = |start, len| x.clone().narrow(3, start, len);
        let is_hidden =
            Tensor::<1, Int>::arange(0..5, &x.device()).equal_elem(1).expand([2, 3, 5, 5]);
        let options = AttentionModuleOptions { is_causal: true, ..Default::default() };
        module::attention(
            part(0, 3),
            part(3, 3),
            part(6, 2),
            Some(is_hidden),
            Some(part(8, 5)),
            options,
        )
    })
}

pub(crate) fn whole_sequences(device: &Device) -> Result<()> {
    check("lstm", LstmConfig::new(3, 4, true).init(device), device, |it, x| it.forward(x, None).0)?;
    check("gru", GruConfig::new(3, 4, true).init(device), device, |it, x| it.forward(x, None))
}

pub(crate) fn episode_starts(device: &Device) -> Result<()> {
    let starts =
        |x: &Tensor<3>| x.clone().narrow(2, 0, 1).squeeze_dim::<2>(2).greater_elem(0.5).float();
    let zeros = |x: &Tensor<3>| Tensor::<2>::zeros([3, 3], &x.device());
    check("lstm_unrolled", LstmConfig::new(2, 3, true).init(device), device, |lstm, x| {
        lstm.unroll(x.clone(), starts(&x), LstmState::new(zeros(&x), zeros(&x))).0
    })?;
    check("gru_unrolled", GruConfig::new(2, 3, true).init(device), device, |gru, x| {
        gru.unroll(x.clone(), starts(&x), zeros(&x)).0
    })
}

pub(crate) fn batch_norm(device: &Device) -> Result<()> {
    layers! { device,
        "batch_norm" 4: BatchNorm::from(BatchNormConfig::new(4).init(device));
        "batch_norm_of_vectors" 2: BatchNorm::from(BatchNormConfig::new(4).with_momentum(0.01).init(device));
    }
}

pub(crate) fn dropout(device: &Device) -> Result<()> {
    let (layer, rng) = (Dropout::from(DropoutConfig::new(0.2).init()), &mut Rng::new(0));
    let draw = |rng: &mut Rng| {
        floats(with_generator(rng, || layer.forward(Tensor::<2>::ones([99, 101], device))))
    };
    let [again, first, second] = [draw(&mut rng.clone())?, draw(rng)?, draw(rng)?];
    ensure!(first == again && first != second, "the masks do not follow the generator");
    ensure!(first.iter().all(|x| [0.0, 1.25].contains(x)), "what is kept is not scaled by 1.25");
    // The count's standard deviation is 40.
    let dropped = first.iter().filter(|x| **x == 0.0).count();
    ensure!(dropped.abs_diff(2000) < 160, "{dropped} of 9,999 were dropped");
    Ok(())
}
