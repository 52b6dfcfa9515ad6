//! The whole command, with one more algorithm and env: `stoke-td3 train td3 Slider-v0`.

mod slider;
mod td3;

fn main() -> stoke_agents::AgentResult<std::process::ExitCode> {
    let mut catalog = stoke_cli::Catalog::builtin();
    catalog.register::<td3::Td3>()?;
    let slider = || stoke_envs::TimeLimit::new(slider::Slider(0.0, stoke_nn::Rng::new(0)), 20);
    catalog.envs_mut().register("Slider-v0", slider)?;
    Ok(stoke_cli::run(&catalog))
}
