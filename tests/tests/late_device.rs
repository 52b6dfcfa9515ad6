//! A process in which Burn uses a GPU before Stoke does. Burn's fusers are the process's, so there is one test.

use std::panic::{self, AssertUnwindSafe};

use burn::tensor::{Device, Tensor};
use burn_cubecl::CubeDevice;
use burn_cubecl::cubecl::wgpu::WgpuDevice;
use stoke_agents::{Agent, Dqn, DqnConfig, Start};
use stoke_backend::Error;
use stoke_compile::{Compiled, Update};
use stoke_envs::Registry;
use stoke_nn::{Mlp, MlpConfig, Target};
use stoke_optim::AdamWConfig;
use stoke_rng::Rng;

#[test]
fn nothing_trains_with_burns_fused_gather() {
    let device = Device::new(CubeDevice::Wgpu(WgpuDevice::default()));
    assert_eq!((Tensor::<1>::from_floats([1.0], &device) * 2.0).into_scalar::<f32>(), 2.0);

    assert_eq!(stoke_backend::device("wgpu"), Err(Error::LateDevice));
    assert!(stoke_backend::device("cpu").is_ok());
    let model = MlpConfig::new(1, 1).init(&device.clone().autodiff(), &mut Rng::new(0)).unwrap();
    let optimizer = AdamWConfig::new(0.1).init(&model);
    assert_eq!(optimizer.err().unwrap().to_string(), Error::LateDevice.to_string());
    let mut update = Update::new(&device, |_: &mut Target<Mlp>, (): ()| Ok::<(), Error>(()));
    assert_eq!(update.run(&mut Target::new(&model), ()), Err(Error::LateDevice));
    let mut forward = Compiled::new(|model: &Mlp, x: Tensor<2>| model.forward(x));
    let call = AssertUnwindSafe(|| forward.forward(&model, Tensor::ones([1, 1], &device)));
    let message = panic::catch_unwind(call).unwrap_err().downcast::<String>().unwrap();
    assert_eq!(*message, Error::LateDevice.to_string());
    let envs = Registry::builtin().make_vec("CartPole-v1", 1).unwrap();
    let started = <Dqn>::start(DqnConfig::default(), Start::new(envs, device, Rng::new(0)));
    assert_eq!(started.err().unwrap().to_string(), Error::LateDevice.to_string());
}
