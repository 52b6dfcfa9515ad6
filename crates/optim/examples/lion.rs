//! An optimiser from outside Stoke: Lion (Chen et al., 2023), with groups, a schedule, clipping, saving and moving.

#![expect(clippy::print_stdout, reason = "this is a program")]

use burn::module::Module;
use burn::nn::{Linear, LinearConfig};
use burn::tensor::{Device, Tensor};
use stoke_backend::{AnyTensor, Entry, Grads, StateDict, Stateful};
use stoke_optim::{Group, Grouping, Schedule};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

struct Lion {
    grouping: Grouping,
    schedule: Schedule,
    max_grad_norm: f64,
    /// `step`, and `exp_avg.PATH` for each parameter.
    state: StateDict,
}

fn flat(state: &StateDict, path: &str) -> Result<Tensor<1>> {
    Ok(state.get(path).and_then(Entry::as_tensor).ok_or("it is another model")?.clone().flat())
}

impl Lion {
    fn new(
        model: &impl Module,
        grouping: Grouping,
        schedule: Schedule,
        max_grad_norm: f64,
    ) -> Result<Self> {
        let (weights, mut state) = (model.state_dict(), StateDict::new());
        state.insert("step", Entry::Int(0));
        for param in grouping.params() {
            let zeros = flat(&weights, param.path)?.zeros_like();
            state.insert(format!("exp_avg.{}", param.path), Entry::Tensor(zeros.into()));
        }
        Ok(Self { grouping, schedule, max_grad_norm, state })
    }

    fn step(&mut self, model: &mut impl Module, mut grads: Grads) -> Result<()> {
        let Some(&Entry::Int(step)) = self.state.get("step") else { return Err("no step".into()) };
        let (weights, mut stepped) = (model.state_dict(), StateDict::new());
        grads.clip_norm(self.max_grad_norm);
        for param in self.grouping.params() {
            let Some(grad) = grads.get(param.path) else { continue };
            let (key, lr) =
                (format!("exp_avg.{}", param.path), param.lr * self.schedule.factor(step as u64));
            let (shape, grad, mean) = (grad.shape(), grad.clone().flat(), flat(&self.state, &key)?);
            let direction = (mean.clone() * 0.9 + grad.clone() * 0.1).sign();
            let new =
                flat(&weights, param.path)? * (1.0 - lr * param.weight_decay) - direction * lr;
            stepped.insert(param.path, Entry::Tensor(AnyTensor::from_flat(new, shape)));
            self.state.insert(key, Entry::Tensor((mean * 0.99 + grad * 0.01).into()));
        }
        self.state.insert("step", Entry::Int(step + 1));
        Ok(model.load_partial(&stepped)?)
    }

    fn moved_to(self, device: &Device) -> Self {
        let moved = |(path, entry)| match entry {
            Entry::Tensor(tensor) => (path, Entry::Tensor(tensor.to_device(device))),
            number => (path, number),
        };
        Self { state: self.state.into_iter().map(moved).collect(), ..self }
    }
}

/// With this, `stoke-ckpt` saves and loads it.
impl Stateful for Lion {
    fn state_dict(&self) -> StateDict {
        self.state.clone()
    }

    fn load_partial(&mut self, state: &StateDict) -> stoke_backend::Result<()> {
        self.state.check_partial(state)?;
        for (path, entry) in state.clone() {
            let entry = match (entry, self.state.get(&path)) {
                (Entry::Tensor(new), Some(Entry::Tensor(old))) => Entry::Tensor(new.like(old)),
                (number, _) => number,
            };
            self.state.insert(path, entry);
        }
        Ok(())
    }
}

/// The weight and the bias after a step for each target. Before each, a new optimiser takes over the state.
fn fit(targets: &[f32]) -> Result<[f32; 2]> {
    let device = stoke_backend::device("cpu")?.autodiff();
    let mut model =
        LinearConfig::new(1, 1).with_initializer(burn::nn::Initializer::Ones).init(&device);
    let lion = |model: &Linear| {
        let grouping = Grouping::new(model, 0.1, 0.5, &[Group::new("bias").with_lr(0.2)])?;
        Lion::new(model, grouping, Schedule::linear(4), 1.0)
    };
    let mut saved = lion(&model)?.state_dict();
    for &target in targets {
        let mut optim = lion(&model)?.moved_to(&device);
        optim.load_state_dict(&saved)?;
        let loss = (model.forward(Tensor::<2>::ones([1, 1], &device)) - target).square().sum();
        let grads = Grads::of(&model, &loss.backward());
        optim.step(&mut model, grads)?;
        saved = optim.state_dict();
    }
    Ok([model.weight.val().into_scalar(), model.bias.ok_or("no bias")?.val().into_scalar()])
}

fn main() -> Result<()> {
    println!("weight and bias: {:?}", fit(&[0.0; 4])?);
    Ok(())
}

#[test]
fn it_follows_the_papers_rule() -> Result<()> {
    // The first gradient is clipped to 0.707. Its momentum of 0.007 outweighs the second gradient, of -0.02, and not the
    // third, of -0.707, which an unclipped one would. The schedule's factors are 1, 0.75 and 0.5.
    let weight = (0.85 * (1.0 - 0.0375) - 0.075) * (1.0 - 0.025) + 0.05;
    let [found, bias] = fit(&[-1000.0, 1.66, 10.0])?;
    assert!(
        (found - weight).abs() < 1e-6 && (bias - (1.0 - 0.2 - 0.15 + 0.1)).abs() < 1e-6,
        "{found} {bias}"
    );
    Ok(())
}
