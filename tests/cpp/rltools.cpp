// The two Pendulum recipes in RLtools: `rltools ppo|sac SEED` prints a measurement as JSON.

// Each of these headers needs the operations of those above it, so their order matters.
#include <rl_tools/operations/cpu_mux.h>

#include <rl_tools/nn/optimizers/adam/instance/operations_generic.h>

#include <rl_tools/nn/operations_cpu_mux.h>

#include <rl_tools/nn/layers/sample_and_squash/operations_generic.h>
#include <rl_tools/nn/layers/standardize/operations_generic.h>
#include <rl_tools/nn_models/mlp_unconditional_stddev/operations_generic.h>
#include <rl_tools/nn_models/mlp/operations_generic.h>
#include <rl_tools/nn_models/sequential/operations_generic.h>

#include <rl_tools/nn/optimizers/adam/operations_generic.h>
#include <rl_tools/rl/environments/pendulum/operations_cpu.h>

#include <rl_tools/rl/algorithms/ppo/loop/core/config.h>
#include <rl_tools/rl/algorithms/sac/loop/core/config.h>
#include <rl_tools/rl/loop/steps/evaluation/config.h>

#include <rl_tools/rl/algorithms/ppo/loop/core/operations_generic.h>
#include <rl_tools/rl/algorithms/sac/loop/core/operations_generic.h>
#include <rl_tools/rl/loop/steps/evaluation/operations_generic.h>

#include <chrono>
#include <cstdio>
#include <memory>
#include <string>

namespace rlt = rl_tools;
namespace ppo = rlt::rl::algorithms::ppo;
namespace sac = rlt::rl::algorithms::sac;
namespace pendulum = rlt::rl::environments::pendulum;
namespace evaluation = rlt::rl::utils::evaluation;

using Device = rlt::devices::DEVICE_FACTORY<>;
using Index = Device::index_t;
using Rng = Device::SPEC::RANDOM::ENGINE<>;
using Floats = rlt::numeric_types::Policy<float>;
using Env = rlt::rl::environments::Pendulum<pendulum::Specification<float, Index>>;

constexpr Index EPISODE_STEPS = 200;
constexpr Index EVAL_EPISODES = 100;

struct Ppo : ppo::loop::core::DefaultParameters<Floats, Index, Env> {
    static constexpr Index N_ENVIRONMENTS = 4;
    static constexpr Index ON_POLICY_RUNNER_STEPS_PER_ENV = 1024;
    static constexpr Index BATCH_SIZE = 256;
    // This counts rollouts, and 74 of them cover the recipe's 300,000 steps.
    static constexpr Index STEP_LIMIT = 74;
    static constexpr Index ACTOR_HIDDEN_DIM = 64;
    static constexpr Index CRITIC_HIDDEN_DIM = 64;
    static constexpr Index EPISODE_STEP_LIMIT = EPISODE_STEPS;
    struct PPO_PARAMETERS : ppo::DefaultParameters<Floats, Index, BATCH_SIZE> {
        static constexpr Index N_EPOCHS = 2;
        static constexpr float GAMMA = 0.9f;
        static constexpr float INITIAL_ACTION_STD = 2.0f;
        static constexpr float ACTION_ENTROPY_COEFFICIENT = 0.0f;
    };
};

// The recipe's 10,000 steps and its two hidden layers of 64 are RLtools' defaults.
struct Sac : sac::loop::core::DefaultParameters<Floats, Index, Env> {
    struct SAC_PARAMETERS : sac::DefaultParameters<Floats, Index, Env::ACTION_DIM> {
        static constexpr Index ACTOR_BATCH_SIZE = 100;
        static constexpr Index CRITIC_BATCH_SIZE = 100;
    };
};

template <typename Actor>
float mean_return(Device& device, Actor& actor, Index seed) {
    using Spec = evaluation::Specification<Floats, Index, Env, EVAL_EPISODES, EPISODE_STEPS>;
    using Batched = typename Actor::template CHANGE_BATCH_SIZE<Index, EVAL_EPISODES>;
    typename Batched::template CHANGE_CAPABILITY<rlt::nn::capability::Forward<>> player;
    Env env;
    Rng rng;
    rlt::rl::environments::DummyUI ui;
    evaluation::Result<Spec> result;
    rlt::malloc(device, player);
    rlt::init(device, rng, seed);
    rlt::copy(device, device, actor, player);
    rlt::evaluate(device, env, ui, player, result, rng, rlt::Mode<rlt::mode::Evaluation<>>{});
    return result.returns_mean;
}

// As with the other contenders, neither the start-up nor the evaluation is timed.
template <typename Config>
void train(Index seed) {
    Device device;
    auto state = std::make_unique<typename Config::template State<Config>>();
    rlt::malloc(device, *state);
    rlt::init(device, *state, seed);
    auto start = std::chrono::steady_clock::now();
    while (!rlt::step(device, *state)) {}
    std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    float mean = mean_return(device, rlt::get_actor(*state), seed);
    std::printf("{\"seconds\": %f, \"eval_return_mean\": %f}\n", seconds.count(), mean);
}

int main(int argc, char** argv) {
    std::string algorithm = argc == 3 ? argv[1] : "";
    if (algorithm == "ppo") {
        train<ppo::loop::core::Config<Floats, Index, Rng, Env, Ppo>>(std::stoul(argv[2]));
    } else if (algorithm == "sac") {
        train<sac::loop::core::Config<Floats, Index, Rng, Env, Sac>>(std::stoul(argv[2]));
    } else {
        std::fputs("usage: rltools ppo|sac SEED\n", stderr);
        return 2;
    }
}
