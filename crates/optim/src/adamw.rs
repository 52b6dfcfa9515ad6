//! The optimiser.

use std::collections::{BTreeMap, HashMap};

use burn::backend::DispatchTensor;
use burn::module::Module;
use burn::tensor::{DType, Device, Shape};
use stoke_backend::{AnyTensor, Grads, Mismatch, Role};
use stoke_reflect::norm::{self, Scalar};
use stoke_reflect::parameter_list::Parameters;
use stoke_reflect::slots::Fingerprint;
use stoke_reflect::{dry_run, walk};

use crate::binding::{Binding, Trainable};
use crate::error::non_negative;
use crate::flat_group::FlatGroup;
use crate::grouping::{Assigned, Grouping};
use crate::rule::{Moments, Rule, bias_corrections};
use crate::{AdamWConfig, Error, ParamSettings, Result};

/// PyTorch's AdamW, made by [`AdamWConfig`].
///
/// It is [`Stateful`](stoke_backend::Stateful), by the paths of the model. It holds two moments for
/// every parameter, frozen ones too, so that they can be unfrozen later.
#[derive(Clone, Debug)]
pub struct AdamW {
    pub(crate) config: AdamWConfig,
    pub(crate) params: Vec<ParamState>,
    /// The place of each path among `params`. Tied weights share one.
    paths: BTreeMap<String, usize>,
    pub(crate) steps: u64,
    /// The parameters off the host that the last step changed.
    pub(crate) flat_groups: Vec<FlatGroup>,
    pub(crate) grad_norm: Option<Scalar>,
    binding: Binding,
}

/// One parameter's state.
#[derive(Clone, Debug)]
pub(crate) struct ParamState {
    pub(crate) path: String,
    /// The moments, unless a [`FlatGroup`] holds them.
    pub(crate) moments: Option<Moments>,
    /// The steps in which it had a gradient.
    pub(crate) steps: u64,
    pub(crate) assigned: Assigned,
    place: Placement,
}

impl ParamState {
    fn is_on_host(&self) -> bool {
        self.moments.as_ref().is_some_and(|moments| stoke_host::holds(moments.mean.dispatch()))
    }
}

/// What a parameter, its gradient and its moments must agree in.
#[derive(Clone, Debug, PartialEq)]
struct Placement((Shape, DType), Device);

impl Placement {
    fn of(tensor: &AnyTensor) -> Self {
        Self((tensor.shape(), tensor.dtype()), tensor.device())
    }
}

impl std::fmt::Display for Placement {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self((shape, dtype), device) = self;
        write!(f, "{} {:?} on {}", dtype.name(), &shape[..], stoke_backend::device_name(device))
    }
}

impl AdamWConfig {
    /// Creates the optimiser of `model`, with its state on the model's devices.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, the model has no parameters, a group or an exclusion holds none, or
    /// [`check_device`](stoke_backend::check_device) refuses one of the model's devices.
    pub fn init(&self, model: &impl Module) -> Result<AdamW> {
        non_negative("eps", self.eps)?;
        self.max_grad_norm.map_or(Ok(()), |max| non_negative("max_grad_norm", max))?;
        for (name, found) in [("beta1", self.betas.0), ("beta2", self.betas.1)] {
            if !(0.0..1.0).contains(&found) {
                return Err(Error::Invalid { name, expected: "at least 0 and below 1", found });
            }
        }
        AdamW::new(self.clone(), model)
    }
}

impl AdamW {
    pub(crate) fn new(config: AdamWConfig, model: &impl Module) -> Result<Self> {
        model.devices().iter().try_for_each(stoke_backend::check_device)?;
        let AdamWConfig { lr, weight_decay, groups, decay_everything, .. } = &config;
        let grouping = Grouping::decaying(model, *lr, *weight_decay, groups, *decay_everything)?;
        let (mut values, mut paths, mut params) = (HashMap::new(), BTreeMap::new(), Vec::new());
        walk::visit(model, |leaf, held| {
            drop(values.insert(leaf.place.path().to_owned(), held.value()))
        });
        for assigned in grouping.params {
            paths.extend(assigned.paths.iter().map(|path| (path.clone(), params.len())));
            let (path, value) = (assigned.paths[0].clone(), &values[&assigned.paths[0]]);
            let (moments, place) = (Some(Moments::zeros(value)), Placement::of(value));
            params.push(ParamState { path, moments, steps: 0, assigned, place });
        }
        let (flat_groups, binding) = Default::default();
        Ok(Self { config, params, paths, steps: 0, flat_groups, grad_norm: None, binding })
    }

    /// Updates every parameter that has a gradient. Nothing is read back from the device.
    ///
    /// ```
    /// use burn::tensor::Tensor;
    /// use stoke_optim::{AdamWConfig, Grads};
    /// # let device = stoke_backend::device("cpu")?.autodiff();
    ///
    /// let mut model = burn::nn::LinearConfig::new(3, 1).init(&device);
    /// let mut optim = AdamWConfig::new(1e-3).with_max_grad_norm(0.5).init(&model)?;
    /// let loss = model.forward(Tensor::<2>::ones([8, 3], &device)).square().mean(); // [8, 3] to [1]
    /// let grads = Grads::of(&model, &loss.backward());
    /// optim.step(&mut model, grads)?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If no parameter has a gradient, if the model or the gradients do not fit the optimiser, or if
    /// the schedule gives a factor that is negative or not finite. Nothing is changed then.
    pub fn step<M: Module>(&mut self, model: &mut M, grads: Grads) -> Result<()> {
        self.step_parameters(model, grads)
    }

    /// [`step`](Self::step), also of a module whose tensors lie in a list.
    pub(crate) fn step_parameters(
        &mut self,
        model: &mut impl Parameters,
        grads: Grads,
    ) -> Result<()> {
        if dry_run::observer().is_some() {
            return Err(Error::Rehearsed);
        }
        let (fingerprint, keep_leaves) = self.scan(model);
        let known =
            (fingerprint == self.binding.fingerprint).then(|| self.by_slot(&grads)).flatten();
        let by_slot = match known {
            Some(by_slot) => by_slot,
            None => {
                self.check(model.module(), &grads)?;
                self.binding = Binding::new(model.module(), fingerprint, &self.paths);
                self.by_slot(&grads).expect("the gradients were checked")
            }
        };
        let factor = self.config.schedule.factor(self.steps);
        non_negative("the schedule's factor", factor)?;

        let is_all_on_host = grads.iter().all(|(_, grad)| stoke_host::holds(grad.dispatch()));
        let joined = if is_all_on_host { Vec::new() } else { self.join(model, &by_slot) };
        let Self { config, params, binding, flat_groups, .. } = self;
        let norm = config.max_grad_norm.map(|max| {
            let on_host =
                grads.iter().map(|(_, grad)| grad).filter(|it| stoke_host::holds(it.dispatch()));
            (norm::norm(on_host.chain(joined.iter().map(|[_, grad]| grad))), max)
        });
        let scale = norm.as_ref().map_or(Scalar::Host(1.0), |(norm, max)| norm.clip_factor(*max));

        // Most parameters have had a gradient in every step, and share their corrections.
        let (steps, usual) = (self.steps, bias_corrections(config.betas, self.steps + 1));
        let rule_of = |param: &ParamState| Rule {
            lr: param.assigned.lr.unwrap_or(config.lr) * factor,
            betas: config.betas,
            eps: config.eps,
            weight_decay: param.assigned.weight_decay,
            corrections: match param.steps == steps {
                true => usual,
                false => bias_corrections(config.betas, param.steps + 1),
            },
            grad_scale: &scale,
        };

        let mut from_groups = BTreeMap::new();
        for (group, [old, grad]) in flat_groups.iter_mut().zip(joined) {
            let rule = rule_of(&params[group.members[0]]);
            let new = group.step(&rule, old.flat(), grad.flat());
            from_groups.extend(group.members.iter().copied().zip(new));
        }
        let stepped = |slot: usize| {
            binding.slots[slot].and_then(|bound| Some((bound, by_slot[bound.leader]?)))
        };
        let mut leaders = BTreeMap::<usize, DispatchTensor>::new();
        let change = |slot, old| {
            let Some((Trainable { param, leader, has_followers }, grad)) = stepped(slot) else {
                return old;
            };
            if leader != slot {
                return leaders[&leader].clone();
            }
            let (rule, state) = (rule_of(&params[param]), &mut params[param]);
            state.steps += 1;
            let new = match (from_groups.remove(&param), &mut state.moments) {
                (Some(new), _) => walk::revalue(old, |_| new),
                (None, Some(moments)) if stoke_host::holds(&old) => {
                    stoke_host::modify(old, keep_leaves, |it| rule.on_host(it, grad, moments))
                }
                // It has no element.
                (None, _) => old,
            };
            leaders.extend(has_followers.then(|| (slot, new.clone())));
            new
        };
        model.change_slots(|slot| stepped(slot).is_some(), change);
        self.grad_norm = norm.map(|(norm, _)| norm);
        self.steps += 1;
        Ok(())
    }

    /// Puts the parameters that have a gradient off the host into flat groups. For each group, it returns the joined values and
    /// gradients.
    fn join(
        &mut self,
        model: &impl Parameters,
        by_slot: &[Option<&AnyTensor>],
    ) -> Vec<[AnyTensor; 2]> {
        let (mut due, mut slots) = (BTreeMap::new(), self.binding.slots.iter().zip(by_slot));
        model.visit_slots(|value| {
            if let Some((Some(bound), Some(grad))) = slots.next()
                && !stoke_host::holds(value)
                && grad.shape().num_elements() > 0
            {
                due.insert(bound.param, [AnyTensor::detached(value.clone()), (*grad).clone()]);
            }
        });
        let members = || self.flat_groups.iter().flat_map(|group| &group.members);
        if members().count() != due.len() || !members().all(|member| due.contains_key(member)) {
            self.form_flat_groups(due.keys().copied().collect());
        }
        let join = |group: &FlatGroup| {
            [0, 1].map(|side| {
                AnyTensor::join_rows(group.members.iter().map(|it| due[it][side].clone())).into()
            })
        };
        self.flat_groups.iter().map(join).collect()
    }

    fn form_flat_groups(&mut self, mut rest: Vec<usize>) {
        self.dissolve_flat_groups();
        while let Some(&first) = rest.first() {
            let key = |param: usize| {
                let ParamState { place, assigned, steps, .. } = &self.params[param];
                (place.0.1, &place.1, assigned.lr, assigned.weight_decay, *steps)
            };
            let members: Vec<_> = rest.extract_if(.., |param| key(*param) == key(first)).collect();
            let moments =
                members.iter().filter_map(|&param| self.params[param].moments.take()).collect();
            self.flat_groups.push(FlatGroup::new(members, moments, self.params[first].steps));
        }
    }

    /// Gives each parameter its own moments.
    pub(crate) fn dissolve_flat_groups(&mut self) {
        for group in std::mem::take(&mut self.flat_groups) {
            group.moments().for_each(|(param, moments)| self.params[param].moments = Some(moments));
        }
    }

    /// The moments of each parameter.
    pub(crate) fn moments(&self) -> impl Iterator<Item = Moments> {
        let mut from_groups: BTreeMap<_, _> =
            self.flat_groups.iter().flat_map(FlatGroup::moments).collect();
        let params = self.params.iter().enumerate();
        params.filter_map(move |(at, param)| {
            param.moments.clone().or_else(|| from_groups.remove(&at))
        })
    }

    /// The model's fingerprint, and whether its parameters may stay the same leaves of the autodiff graph.
    ///
    /// A graph that is still alive shares some of them, which must then become new leaves. All do, so that
    /// this graph gives the model no gradients rather than some.
    fn scan(&self, model: &impl Parameters) -> (Fingerprint, bool) {
        let (mut slots, mut are_sole) = (self.binding.slots.iter(), true);
        let fingerprint = model.scan(|tensor| {
            are_sole &= matches!(slots.next(), Some(None)) || stoke_host::is_sole(tensor);
        });
        (fingerprint, are_sole && fingerprint == self.binding.fingerprint)
    }

    /// The gradient of each slot of the bound model, if there are some and all fit.
    fn by_slot<'a>(&self, grads: &'a Grads) -> Option<Vec<Option<&'a AnyTensor>>> {
        let (mut by_slot, mut find) = (vec![None; self.binding.slots.len()], self.binding.finder());
        for (path, grad) in grads.iter() {
            let Trainable { param, leader, .. } = find(path)?;
            let state @ ParamState { place, .. } = &self.params[param];
            let fits = match state.is_on_host() {
                true => stoke_host::holds(grad.dispatch()) && grad.shape() == place.0.0,
                false => Placement::of(grad) == *place,
            };
            by_slot[leader].get_or_insert(fits.then_some(grad)?);
        }
        (!grads.is_empty()).then_some(by_slot)
    }

    fn check(&self, model: &impl Module, grads: &Grads) -> Result<()> {
        if grads.is_empty() {
            return Err(Error::NoGradients);
        }
        let (mut mismatch, mut found, mut used) = (Mismatch::default(), 0, 0);
        walk::visit(model, |leaf, held| {
            let path = leaf.place.path();
            let param = match self.paths.get(path) {
                _ if leaf.role == Role::Buffer => return,
                Some(at) => &self.params[*at],
                None => return mismatch.unexpected.push(path.to_owned()),
            };
            found += 1;
            let grad = grads.get(path);
            used += usize::from(grad.is_some());
            let places = [Placement(held.layout(), held.device())]
                .into_iter()
                .chain(grad.map(Placement::of));
            if let Some(wrong) = places.into_iter().find(|place| *place != param.place) {
                mismatch.add_misshapen(path, &param.place, wrong);
            } else if grad.is_some() && leaf.role != Role::Trainable {
                mismatch.add_misshapen(path, "trainable, as it has a gradient", "frozen");
            }
        });
        if found < self.paths.len() {
            let members = stoke_backend::members(model);
            let is_gone = |path: &&String| members.iter().all(|member| member.path != **path);
            mismatch.missing.extend(self.paths.keys().filter(is_gone).cloned());
        }
        if used < grads.iter().count() {
            let strays =
                grads.iter().map(|(path, _)| path).filter(|path| !self.paths.contains_key(*path));
            mismatch.unexpected.extend(strays.map(str::to_owned));
            mismatch.unexpected.sort();
            mismatch.unexpected.dedup();
        }
        Ok(mismatch.into_result()?)
    }

    /// Moves the moments to `device`, which may be another backend's. Move the model with Burn's
    /// `fork`: after its `to_device`, a model gets no gradients.
    #[must_use]
    pub fn to_device(mut self, device: &Device) -> Self {
        self.binding = Binding::default();
        self.dissolve_flat_groups();
        for ParamState { moments, place, .. } in &mut self.params {
            for moment in moments.iter_mut().flat_map(|it| [&mut it.mean, &mut it.square]) {
                *moment = moment.clone().to_device(device);
                *place = Placement::of(moment);
            }
        }
        self
    }

    /// Every parameter with its rate and decay, in the order of the model's fields.
    pub fn params(&self) -> impl Iterator<Item = ParamSettings<'_>> {
        self.params.iter().map(|param| param.assigned.settings(self.config.lr))
    }

    /// The steps taken.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The learning rate of the next step, with the schedule's factor.
    pub fn lr(&self) -> f64 {
        self.config.lr * self.config.schedule.factor(self.steps)
    }

    /// Sets the learning rate that the schedule multiplies. Groups with a rate of their own keep it.
    ///
    /// # Errors
    ///
    /// If it is negative or not finite.
    pub fn set_lr(&mut self, lr: f64) -> Result<()> {
        non_negative("lr", lr)?;
        self.config.lr = lr;
        Ok(())
    }

    /// The norm of the last step's gradients before clipping, if there is clipping. This waits for the
    /// device.
    pub fn grad_norm(&self) -> Option<f64> {
        self.grad_norm.as_ref().map(Scalar::read)
    }
}
