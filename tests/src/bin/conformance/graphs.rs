//! Updates, losses and forward passes that replay as hardware graphs, against the same ones run eagerly.

use anyhow::{Context, Result, ensure};
use burn::module::{Module, Param, ParamId};
use burn::tensor::{Device, Distribution, Int, Tensor};
use stoke_backend::{Carried, Carrier, StateDict, Stateful};
use stoke_compile::{Compiled, Status, Update};
use stoke_nn::loss::mse;
use stoke_nn::ops::normal_like;
use stoke_nn::{Activation, Mlp, MlpConfig, SpectralLayers, Target};
use stoke_optim::{AdamWConfig, Group, Schedule, Trained};
use stoke_rng::Rng;

use crate::fixture::{close, floats};
use crate::tolerance::Work;

/// LibTorch's devices have neither plans nor graphs.
pub(crate) fn compiles(device: &Device) -> bool {
    !stoke_backend::device_name(device).starts_with("tch")
}

pub(crate) fn network(device: &Device, seed: u64) -> Result<Mlp> {
    let config = MlpConfig::new(4, 4).with_hidden([4]).with_activation(Activation::Tanh);
    let config = config.with_output_activation(Activation::Elu);
    Ok(config.with_spectral_norm(SpectralLayers::All).init(device, &mut Rng::new(seed))?)
}

pub(crate) fn batch(device: &Device, seed: u64) -> Tensor<2> {
    normal_like(&Tensor::zeros([4, 4], device), &mut Rng::new(seed))
}

fn same_state(found: &StateDict, expected: &StateDict, tolerance: f32) -> Result<()> {
    expected.check(found)?;
    found.iter().zip(expected.iter()).try_for_each(|((path, found), (_, expected))| {
        match found.as_tensor().zip(expected.as_tensor()) {
            Some((found, expected)) => close(found.clone(), &floats(expected.clone())?, tolerance),
            None => (format!("{found:?}") == format!("{expected:?}"))
                .then_some(())
                .context("they differ"),
        }
        .context(path.to_owned())
    })
}

struct Learner {
    online: Trained<Mlp>,
    target: Target<Mlp>,
}

impl Carried for Learner {
    fn carry(&mut self, carrier: &mut Carrier) {
        self.online.carry(carrier);
        self.target.carry(carrier);
    }
}

impl Learner {
    fn new(device: &Device, seed: u64) -> Result<Self> {
        let online = network(device, seed)?;
        let first =
            stoke_backend::members(&online).into_iter().find(|it| it.path.ends_with("bias"));
        let optim = AdamWConfig::new(1e-2)
            .with_weight_decay(0.1)
            .with_group(Group::new(first.context("no bias")?.path).with_lr(3e-3))
            .with_schedule(Schedule::warmup(10).then(Schedule::cosine(200)))
            .with_max_grad_norm(0.3);
        Ok(Self { target: Target::new(&online), online: Trained::new(online, &optim)? })
    }

    fn update(&mut self, states: Tensor<2>) -> Result<Tensor<1>> {
        let goal = self.target.forward(states.clone().without_autodiff()) * 0.5
            + states.clone().without_autodiff();
        let loss = self.online.minimize(|online| Ok(mse(online.forward(states), goal)));
        let loss = loss.map_err(anyhow::Error::from_boxed)?;
        self.target.soft_update(&self.online, 0.05)?;
        Ok(loss)
    }

    fn state(&self) -> [StateDict; 3] {
        [
            self.online.module().state_dict(),
            self.target.state_dict(),
            self.online.optimizer().state_dict(),
        ]
    }
}

/// The eager side runs on the CPU too, whose AdamW has other code.
pub(crate) fn a_hundred_updates(device: &Device) -> Result<()> {
    let train = |device: &Device, is_compiling: bool| -> Result<_> {
        let mut update =
            Update::new(device, Learner::update).with_compiling(is_compiling).assume_pure(true);
        let (mut learner, mut losses, mut launches, mut saved) =
            (Learner::new(device, 0)?, Vec::new(), 0, None);
        for step in 0..110 {
            if step == 55 {
                let [online, target, optim] = saved.insert(learner.state());
                learner = Learner::new(device, 1)?;
                learner.online.module_mut().load_state_dict(online)?;
                learner.target.load_state_dict(target)?;
                learner.online.optimizer_mut().load_state_dict(optim)?;
            }
            if step % 20 == 19 {
                learner.online.optimizer_mut().set_lr(1e-2 - 5e-5 * step as f64)?;
            }
            losses.push(update.run(&mut learner, batch(device, step))?);
            launches += usize::from(*update.status() == Status::Compiled);
        }
        ensure!(
            (launches >= 100) == (is_compiling && compiles(device)),
            "{launches} launches: {}",
            update.status()
        );
        // What was handed out on the way is read only now, so a replay that wrote over it would show.
        Ok((
            Tensor::cat(losses, 0),
            saved.into_iter().flatten().chain(learner.state()).collect::<Vec<_>>(),
        ))
    };
    let (losses, states) = train(device, true)?;
    let cpu = stoke_backend::device("cpu")?.autodiff();
    let tolerance = Work::Products.tolerance(device).max(1e-4);
    for eager in [device, &cpu] {
        let (eager_losses, eager_states) = train(eager, false)?;
        close(losses.clone(), &floats(eager_losses)?, tolerance).context("the losses")?;
        states.iter().zip(&eager_states).try_for_each(|(a, b)| same_state(a, b, tolerance))?;
    }
    Ok(())
}

/// The optimiser's flat buffers are padded, and the gradient's norm has two stages, from 16,384 parameters on.
pub(crate) fn a_large_update_equals_the_cpus(device: &Device) -> Result<()> {
    let train = |device: &Device| -> Result<_> {
        let step = |model: &mut Trained<Mlp>, x: Tensor<2>| {
            let loss = model.minimize(|it| Ok(mse(it.forward(x.clone()), x)));
            loss.map_err(anyhow::Error::from_boxed)
        };
        let network =
            MlpConfig::new(4, 4).with_hidden([131, 130]).init(device, &mut Rng::new(0))?;
        let optim = AdamWConfig::new(0.05).with_eps(1e-2).with_max_grad_norm(0.1);
        let (mut update, mut model) = (Update::new(device, step), Trained::new(network, &optim)?);
        let mut norms = Vec::new();
        for seed in 0..6 {
            update.run(&mut model, batch(device, seed))?;
            norms.push(model.optimizer().grad_norm().context("no norm")? as f32);
        }
        ensure!(
            (*update.status() == Status::Compiled) == compiles(device),
            "it {}",
            update.status()
        );
        Ok((norms, model.module().state_dict()))
    };
    let (norms, state) = train(device)?;
    let (expected_norms, expected) = train(&stoke_backend::device("cpu")?.autodiff())?;
    close(Tensor::<1>::from_floats(&norms[..], device), &expected_norms, 1e-4)?;
    same_state(&state, &expected, 1e-4)
}

#[derive(Module, Debug)]
struct Shuffled {
    network: Mlp,
    order: Param<Tensor<1, Int>>,
}

/// One update serves two optimisers in turn, which differ only in numbers that a graph holds as constants.
pub(crate) fn integers_and_settings(device: &Device) -> Result<()> {
    let step = |model: &mut Trained<Shuffled>, x: Tensor<2>| {
        let loss = |model: &Shuffled| {
            Ok(mse(model.network.forward(x.clone()).select(1, model.order.val()), x))
        };
        model.minimize(loss).map_err(anyhow::Error::from_boxed)
    };
    let train = |is_compiling: bool| -> Result<_> {
        let mut update = Update::new(device, step).with_compiling(is_compiling).assume_pure(true);
        let order = Param::initialized(ParamId::new(), Tensor::from_ints([2, 0, 3, 1], device));
        let mut model = Shuffled { network: network(device, 0)?, order };
        for decay in [0.1, 2.0] {
            let mut state = Trained::new(model, &AdamWConfig::new(0.05).with_weight_decay(decay))?;
            (0..5).try_for_each(|seed| update.run(&mut state, batch(device, seed)).map(drop))?;
            let is_launch = *update.status() == Status::Compiled;
            ensure!(is_launch == (is_compiling && compiles(device)), "it {}", update.status());
            model = state.module().clone();
        }
        Ok(model.network.state_dict())
    };
    same_state(&train(true)?, &train(false)?, Work::Products.tolerance(device).max(1e-4))
}

pub(crate) fn losses_and_forward_passes(device: &Device) -> Result<()> {
    let train = |is_compiling: bool| -> Result<_> {
        let mut loss =
            Compiled::new(|network: &Mlp, x: Tensor<2>| mse(network.forward(x.clone()), x))
                .with_compiling(is_compiling);
        let mut act = Compiled::new(|network: &Mlp, x: Tensor<2>| {
            let values = network.forward(x);
            (values.clone().argmax(1), values.greater_elem(0.0))
        })
        .with_compiling(is_compiling);
        let mut model = network(device, 0)?;
        let (mut optim, mut outputs) = (AdamWConfig::new(0.1).init(&model)?, Vec::new());
        for step in 0..6 {
            let (value, grads) = loss.loss(&mut model, batch(device, step));
            optim.step(&mut model, grads)?;
            let (best, signs) = act.forward(&model, batch(device, step));
            outputs.extend([value, best.float().flatten(0, 1), signs.float().flatten(0, 1)]);
        }
        for status in
            [loss.status(), act.status()].into_iter().filter(|_| is_compiling && compiles(device))
        {
            ensure!(*status == Status::Compiled, "it {status}");
        }
        Ok((Tensor::cat(outputs, 0), model.state_dict()))
    };
    let ((outputs, state), (eager_outputs, eager_state)) = (train(true)?, train(false)?);
    close(outputs, &floats(eager_outputs)?, Work::Products.tolerance(device).max(1e-4))?;
    same_state(&state, &eager_state, Work::Products.tolerance(device).max(1e-4))
}

struct Total(Tensor<2>);

impl Carried for Total {
    fn carry(&mut self, carrier: &mut Carrier) {
        carrier.tensor(&mut self.0);
    }
}

pub(crate) fn draws_and_reads_are_not_repeated(device: &Device) -> Result<()> {
    let device = &device.clone().without_autodiff();
    let mut draws = Update::new(device, |total: &mut Total, (): ()| {
        total.0 = total.0.random_like(Distribution::Default);
        Result::<_>::Ok(total.0.clone())
    })
    .assume_pure(true);
    let mut reads = Update::new(device, |total: &mut Total, (): ()| {
        total.0 = total.0.clone() + (total.0.clone().narrow(1, 0, 1).into_scalar::<f32>() + 1.0);
        Result::<_>::Ok(())
    })
    .assume_pure(true);
    let [mut noise, mut doubled] = [(); 2].map(|()| Total(Tensor::zeros([1, 4], device)));
    let mut drawn = Vec::new();
    for _ in 0..5 {
        drawn.push(floats(draws.run(&mut noise, ())?)?);
        reads.run(&mut doubled, ())?;
    }
    drawn.dedup();
    ensure!(drawn.len() == 5, "a draw was repeated");
    ensure!((*draws.status() == Status::Compiled) == compiles(device), "it {}", draws.status());
    ensure!(matches!(reads.status(), Status::Eager(_)));
    close(doubled.0, &[31.0; 4], 0.0)
}
