//! PyTorch's numbers for one update of each algorithm, from `cargo xtask fixtures`.

use std::sync::{Arc, Mutex};

use burn::module::Module;
use burn::tensor::{Device, Tensor, TensorData};
use safetensors::SafeTensors;
use stoke_backend::{AnyTensor, Entry, Grads, StateDict, Stateful};
use stoke_envs::{Registry, VecEnv};
use stoke_optim::Trained;
use stoke_rng::Rng;
use stoke_rollout::{ReplayBatch, ReplayBuffer, Transition};
use stoke_spaces::{Sample, Space};

const TOLERANCE: f32 = 1e-5;
/// The steps that Adam's state has behind it.
const ADAM_STEPS: i64 = 100;

pub(crate) fn device() -> Device {
    Device::flex().autodiff()
}

pub(crate) fn one_env(id: &str) -> Box<dyn VecEnv> {
    Registry::builtin().make_vec(id, 1).unwrap()
}

pub(crate) struct Fixture(StateDict);

/// The gradients of a module's last step.
pub(crate) type Seen = Arc<Mutex<Grads>>;

impl Fixture {
    pub(crate) fn new(case: &str) -> Self {
        let files: [&[u8]; 2] = [
            include_bytes!("../fixtures/sb3.safetensors"),
            include_bytes!("../fixtures/baselines.safetensors"),
        ];
        let mut tensors = StateDict::new();
        for (path, view) in
            files.into_iter().flat_map(|file| SafeTensors::deserialize(file).unwrap().tensors())
        {
            let values = view.data().as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes));
            let data = TensorData::new(values.collect(), view.shape().to_vec());
            tensors.insert(path, Entry::Tensor(AnyTensor::from_data(data, &device()).unwrap()));
        }
        Self(tensors.subtree(case))
    }

    pub(crate) fn tensor<const D: usize>(&self, path: &str) -> Tensor<D> {
        self.0.get(path).and_then(Entry::as_tensor).expect(path).to_tensor().unwrap()
    }

    pub(crate) fn batch(&self) -> ReplayBatch {
        let (space, seen) = (Space::discrete(1).unwrap(), Sample::discrete(0));
        let mut buffer = ReplayBuffer::for_spaces(&space, &space, 1, &device()).unwrap();
        buffer.add(Transition::new(&seen, &[0.0], 0.0, &seen)).unwrap();
        let mut batch = buffer.sample(1, 1, 1.0, &mut Rng::new(0)).unwrap();
        batch.observations = self.tensor("batch.observations");
        batch.actions = self.tensor("batch.actions");
        batch.rewards = self.tensor("batch.rewards");
        batch.next_observations = self.tensor("batch.next_observations");
        batch.discounts = self.tensor("batch.discounts");
        batch
    }

    pub(crate) fn load(&self, path: &str, target: &mut impl Stateful) {
        target.load_state_dict(&self.0.subtree(path)).unwrap();
    }

    /// The numbers of one module of a part, which holds a pair.
    pub(crate) fn member(&self, part: &str, at: usize) -> Self {
        let (mut own, place) = (StateDict::new(), at.to_string());
        for (path, entry) in self.0.subtree(part) {
            let mut keys: Vec<_> = path.split('.').collect();
            let depth = if keys[0] == "adam" { 2 } else { 1 };
            if keys.get(depth) == Some(&place.as_str()) {
                // A bare parameter has the empty path.
                match keys.len() == 2 * depth {
                    true => keys[depth] = "",
                    false => drop(keys.remove(depth)),
                }
                own.insert(format!("{part}.{}", keys.join(".")), entry);
            }
        }
        Self(own)
    }

    /// Loads a part's weights and Adam's state for them, and watches its gradients.
    pub(crate) fn warm_up<M: Module + 'static>(
        &self,
        part: &str,
        trained: &mut Trained<M>,
    ) -> Seen {
        self.load(&format!("{part}.before"), trained.module_mut());
        let mut state = self.0.subtree(&format!("{part}.adam"));
        for (path, _) in trained.module().state_dict().iter() {
            if state.get(&format!("state.{path}.exp_avg")).is_some() {
                state.insert(format!("state.{path}.step"), Entry::Int(ADAM_STEPS));
            }
        }
        trained.optimizer_mut().load_partial(&state).unwrap();
        let seen = Seen::default();
        let kept = Arc::clone(&seen);
        trained.set_hook(move |_, grads| {
            kept.lock().unwrap().clone_from(grads);
            Ok(())
        });
        seen
    }

    #[track_caller]
    pub(crate) fn check_number(&self, path: &str, found: f64) {
        self.check(path, &Tensor::<1>::full([1], found, &device()).into());
    }

    #[track_caller]
    pub(crate) fn check_grads(&self, part: &str, seen: &Seen) {
        let grads = seen.lock().unwrap();
        assert_eq!(grads.iter().count(), self.0.subtree(&format!("{part}.grads")).len());
        grads.iter().for_each(|(path, grad)| self.check(&format!("{part}.grads.{path}"), grad));
    }

    #[track_caller]
    pub(crate) fn check_weights(&self, part: &str, module: &impl Stateful) {
        for (path, entry) in module.state_dict().iter() {
            self.check(&format!("{part}.after.{path}"), entry.as_tensor().unwrap());
        }
    }

    #[track_caller]
    fn check(&self, path: &str, found: &AnyTensor) {
        let expected = self.0.get(path).and_then(Entry::as_tensor).expect(path);
        assert_eq!(found.shape(), expected.shape(), "{path}");
        let [found, expected] = [found, expected].map(|tensor| tensor.to_data().unwrap());
        for (found, expected) in found.iter::<f32>().zip(expected.iter::<f32>()) {
            let is_close = (found - expected).abs() <= TOLERANCE * expected.abs().max(1.0);
            assert!(is_close, "{path} has {found}, expected {expected}");
        }
    }
}
