//! The optimiser.

use std::collections::{BTreeMap, HashMap};

use burn::module::Module;
use burn::tensor::{DType, Device, Shape};
use stoke_backend::fused::{self, AdamStep, Moments, Scalar};
use stoke_backend::{AnyTensor, Grads, Mismatch, Role, walk};

use crate::error::non_negative;
use crate::groups::Assigned;
use crate::{AdamWConfig, Error, ParamSettings, Result};

/// PyTorch's AdamW, made by [`AdamWConfig`].
///
/// It is [`Stateful`](stoke_backend::Stateful), by the paths of the model. It holds two moments for
/// every parameter, frozen ones too, so that they can be unfrozen later.
#[derive(Clone, Debug)]
pub struct AdamW {
    pub(crate) config: AdamWConfig,
    pub(crate) slots: Vec<Slot>,
    /// The slot of each path. Tied weights share one.
    paths: BTreeMap<String, usize>,
    pub(crate) steps: u64,
    grad_norm: Option<Scalar>,
}

/// One parameter's state.
#[derive(Clone, Debug)]
pub(crate) struct Slot {
    pub(crate) path: String,
    pub(crate) moments: Moments,
    /// The steps in which it had a gradient.
    pub(crate) steps: u64,
    assigned: Assigned,
    place: Place,
}

/// What a parameter, its gradient and its moments must agree in.
#[derive(Clone, Debug, PartialEq)]
struct Place((Shape, DType), Device);

impl Place {
    fn of(tensor: &AnyTensor) -> Self {
        Self((tensor.shape(), tensor.dtype()), tensor.device())
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self((shape, dtype), device) = self;
        write!(f, "{} {:?} on {}", dtype.name(), &shape[..], stoke_backend::device_name(device))
    }
}

impl AdamW {
    pub(crate) fn new(config: AdamWConfig, model: &impl Module) -> Result<Self> {
        let (mut params, mut ties, mut paths) = (Vec::new(), HashMap::new(), BTreeMap::new());
        walk::visit(model, |leaf, held| {
            if leaf.role != Role::Buffer {
                let path = leaf.place.path().to_owned();
                let slot = *ties.entry((leaf.id, leaf.role)).or_insert_with(|| {
                    let is_weight = leaf.place.layer_field() == Some("weight");
                    params.push((held.value(), is_weight, Vec::new()));
                    params.len() - 1
                });
                params[slot].2.push(path.clone());
                paths.insert(path, slot);
            }
        });
        if params.is_empty() {
            return Err(Error::NoParameters);
        }
        config.groups.iter().try_for_each(|group| group.check(paths.keys().map(String::as_str)))?;
        let slot = |(param, is_weight, paths): (AnyTensor, bool, Vec<String>)| Slot {
            assigned: Assigned::new(
                &config,
                &paths.iter().map(String::as_str).collect::<Vec<_>>(),
                is_weight,
            ),
            path: paths[0].clone(),
            moments: Moments::zeros(&param),
            steps: 0,
            place: Place::of(&param),
        };
        let slots = params.into_iter().map(slot).collect();
        Ok(Self { config, slots, paths, steps: 0, grad_norm: None })
    }

    /// Updates every parameter that has a gradient. Nothing is read back from the device.
    ///
    /// # Errors
    ///
    /// If no parameter has a gradient, if the model or the gradients do not fit the optimiser, or if
    /// the schedule gives a factor that is negative or not finite. Nothing is changed then.
    pub fn step<M: Module>(&mut self, model: &mut M, grads: Grads) -> Result<()> {
        self.check(model, &grads)?;
        let factor = self.config.schedule.factor(self.steps);
        non_negative("the schedule's factor", factor)?;

        let Self { config, slots, paths, .. } = self;
        let is_large = |Slot { place: Place((shape, _), device), .. }: &Slot| {
            shape.num_elements() >= fused::IN_PLACE_LEN
                && stoke_backend::instruction_set(device).is_some()
        };
        let in_place = slots.iter().any(is_large);
        let norm = config.max_grad_norm.map(|max| (fused::norm(&grads), max));
        let scale = norm.as_ref().map_or(Scalar::Host(1.0), |(norm, max)| norm.clip_factor(*max));
        let select = |leaf: walk::Leaf| {
            let path = leaf.place.path();
            Some((*paths.get(path)?, grads.get(path)?))
        };
        let owned = if in_place { walk::take(model) } else { model.clone() };
        let has_ties = paths.len() > slots.len();
        let apply = |(slot, grad): (usize, _), param| {
            let Slot { moments, steps, assigned, .. } = &mut slots[slot];
            *steps += 1;
            let step = AdamStep {
                lr: assigned.lr.unwrap_or(config.lr) * factor,
                betas: config.betas,
                eps: config.eps,
                weight_decay: assigned.weight_decay,
                count: *steps,
            };
            fused::adamw(param, grad, moments, &scale, &step)
        };
        *model = match has_ties {
            true => walk::map(owned, select, apply),
            false => walk::map_untied(owned, select, apply),
        };
        self.grad_norm = norm.map(|(norm, _)| norm);
        self.steps += 1;
        Ok(())
    }

    fn check(&self, model: &impl Module, grads: &Grads) -> Result<()> {
        if grads.is_empty() {
            return Err(Error::NoGradients);
        }
        let (mut mismatch, mut found, mut used) = (Mismatch::default(), 0, 0);
        walk::visit(model, |leaf, held| {
            let path = leaf.place.path();
            let slot = match self.paths.get(path) {
                _ if leaf.role == Role::Buffer => return,
                Some(slot) => &self.slots[*slot],
                None => return mismatch.unexpected.push(path.to_owned()),
            };
            found += 1;
            let grad = grads.get(path);
            used += usize::from(grad.is_some());
            let places =
                [Place(held.layout(), held.device())].into_iter().chain(grad.map(Place::of));
            if let Some(wrong) = places.into_iter().find(|place| *place != slot.place) {
                mismatch.add_misshapen(path, &slot.place, wrong);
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
        for Slot { moments, place, .. } in &mut self.slots {
            for moment in [&mut moments.mean, &mut moments.square] {
                *moment = moment.clone().to_device(device);
            }
            *place = Place::of(&moments.mean);
        }
        self
    }

    /// Every parameter with its rate and decay, in the order of the model's fields.
    pub fn params(&self) -> impl Iterator<Item = ParamSettings<'_>> {
        self.slots.iter().map(|Slot { path, assigned, .. }| ParamSettings {
            path,
            lr: assigned.lr.unwrap_or(self.config.lr),
            weight_decay: assigned.weight_decay,
        })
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
