//! In one process, every collective leaves its input as it is.

use burn::tensor::Tensor;
use stoke_backend::Grads;
use stoke_dist::{Error, Reduction, World};
use stoke_metrics::RunningMoments;

use crate::{device, unit, values, weights};

#[test]
fn one_process_is_the_root_of_its_own_world() {
    fn shared(world: impl Clone + Send + Sync + Into<World>) -> World {
        world.into()
    }
    let world = shared(World::default());
    assert_eq!((world.rank(), world.size(), world.local_rank(), world.is_root()), (0, 1, 0, true));
    assert_eq!(world.barrier(), Ok(()));
    assert_eq!(world.finish(), Ok(()));
}

#[test]
fn values_stay_as_they_are() {
    let world = World::single();
    assert_eq!(world.broadcast(Some(None::<u8>)), Ok(Some(None)));
    assert_eq!(world.all_gather(u128::MAX), Ok(vec![u128::MAX]));
    assert_eq!((world.any(false), world.any(true)), (Ok(false), Ok(true)));
    for reduction in [Reduction::Sum, Reduction::Mean, Reduction::Min, Reduction::Max] {
        let mut numbers = [1.5, -2.0];
        world.all_reduce(&mut numbers, reduction).unwrap();
        assert_eq!(numbers, [1.5, -2.0]);
    }
    let moments = RunningMoments::of(&[1.0, 2.0]);
    assert_eq!(world.merge(&moments), Ok(moments));
}

#[test]
fn weights_and_gradients_stay_as_they_are() {
    let (world, mut model) = (World::single(), unit(2.0));
    world.broadcast_state(&mut model).unwrap();
    assert_eq!(weights(&model), [2.0, 2.0]);

    let loss = model.forward(Tensor::<2>::full([1, 1], 3.0, &device())).sum();
    let mut grads = Grads::of(&model, &loss.backward());
    world.average_gradients(&model, &mut grads).unwrap();
    assert_eq!(grads.iter().flat_map(|(_, grad)| values(grad)).collect::<Vec<_>>(), [1.0, 3.0]);
}

#[test]
fn devices_are_found_by_name() {
    assert_eq!(World::single().device("cpu").unwrap(), device().without_autodiff());
    let unknown = stoke_backend::Error::UnknownDevice("gpu".into());
    assert_eq!(World::single().device("gpu"), Err(Error::Backend(unknown)));
}
