#include "tools/support/horizon.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "mjgrad/linearized_step.h"
#include "mjgrad/report.h"
#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tools/support/error.h"
#include "tools/support/median.h"
#include "tools/support/model.h"
#include "tools/support/random_motion.h"

namespace mjgrad::tools {
namespace {

constexpr int kDirections = 3;
constexpr int kMaxSamples = 5;
constexpr double kMaxHorizonSteps = 1e6;
// A reference with a larger standard error cannot rank the chains.
constexpr double kMaxUsefulNoise = 0.5;
// Errors that differ by less than this count as equal, whatever the noise.
constexpr double kMinErrorDifference = 0.01;
constexpr double kFailed = std::numeric_limits<double>::infinity();

using Numbers = std::vector<double>;

// For each sample time, the slope of the pose along each direction in turn.
using PoseSlopes = std::vector<Numbers>;

double Length(const Numbers& a) {
  return mju_norm(a.data(), static_cast<int>(a.size()));
}

// a + scale b.
Numbers Moved(Numbers a, double scale, const Numbers& b) {
  mju_addToScl(a.data(), b.data(), scale, static_cast<int>(a.size()));
  return a;
}

Numbers MeanAt(const std::vector<PoseSlopes>& slopes, std::size_t sample) {
  Numbers mean(slopes[0][sample].size());
  for (const PoseSlopes& slope : slopes) {
    mean = Moved(std::move(mean), 1.0 / std::ssize(slopes), slope[sample]);
  }
  return mean;
}

// Rollouts from one start, each with a constant offset to its inputs.
class Rollouts {
 public:
  Rollouts(const mjModel* m, const RandomMotion& motion, int steps,
           const std::vector<int>& sample_steps)
      : m_(m),
        start_(MakeData(m)),
        data_(MakeData(m)),
        sample_steps_(sample_steps) {
    mj_copyData(start_.get(), m, motion.data());
    for (int step = 0; step < steps; ++step) {
      controls_.push_back(motion.ControlsAfter(step));
    }
  }

  // A standard normal offset, in units of half of each control's range.
  Numbers Draw(std::mt19937& random) const {
    Numbers offset(m_->nu > 0 ? m_->nu : m_->nv);
    for (int i = 0; i < std::ssize(offset); ++i) {
      const double* range = m_->actuator_ctrlrange + 2 * i;
      const bool ranged = m_->nu > 0 && m_->actuator_ctrllimited[i];
      offset[i] = std::normal_distribution<double>()(random) *
                  (ranged ? (range[1] - range[0]) / 2 : 1);
    }
    return offset;
  }

  // Of stock rollouts, from offset − width × direction to offset + that.
  PoseSlopes Secants(const Numbers& offset, std::span<const Numbers> directions,
                     double width) {
    PoseSlopes slopes(sample_steps_.size());
    Numbers secant(m_->nv);
    for (const Numbers& direction : directions) {
      const auto low = Poses(Moved(offset, -width, direction));
      const auto high = Poses(Moved(offset, width, direction));
      for (std::size_t i = 0; i < slopes.size(); ++i) {
        mj_differentiatePos(m_, secant.data(), 2 * width, low[i].data(),
                            high[i].data());
        slopes[i].insert(slopes[i].end(), secant.begin(), secant.end());
      }
    }
    return slopes;
  }

  // Along mj_step, or the time-of-impact step for its own derivative. Counts
  // the steps that fell back.
  Status Chain(const Numbers& offset, std::span<const Numbers> directions,
               const StepOptions& options, PoseSlopes& slopes, int& fallbacks) {
    Begin(offset);
    std::vector<Numbers> tangents(kDirections, Numbers(2 * m_->nv + m_->na));
    for (int k = 0; m_->nu == 0 && k < kDirections; ++k) {
      std::ranges::copy(directions[k], tangents[k].begin() + m_->nv);
    }
    Numbers next(tangents[0].size());
    slopes.clear();
    for (int step = 0; step < std::ssize(controls_); ++step) {
      SetControls(step, offset);
      Status status = step_.Linearize(m_, data_.get(), options,
                                      {.sensors = false}, workspace_);
      fallbacks += workspace_.report().Has(Note::Kind::kFallback);
      for (int k = 0; k < kDirections && status.ok(); ++k) {
        status =
            step_.Jvp({tangents[k], std::span(directions[k]).first(m_->nu)},
                      {.next_state = next}, workspace_);
        tangents[k].swap(next);
      }
      if (!status.ok()) return status;
      if (!options.time_of_impact) {
        mj_step(m_, data_.get());
      } else if (status = StepToi(m_, data_.get(), workspace_); !status.ok()) {
        return status;
      }
      if (step + 1 != sample_steps_[slopes.size()]) continue;
      Numbers& slope = slopes.emplace_back();
      for (const Numbers& tangent : tangents) {
        slope.insert(slope.end(), tangent.begin(), tangent.begin() + m_->nv);
      }
    }
    return {};
  }

 private:
  void Begin(const Numbers& offset) {
    mj_copyData(data_.get(), m_, start_.get());
    if (m_->nu == 0) mju_addTo(data_->qvel, offset.data(), std::ssize(offset));
  }

  void SetControls(int step, const Numbers& offset) {
    for (int i = 0; i < m_->nu; ++i) {
      data_->ctrl[i] = controls_[step][i] + offset[i];
    }
  }

  std::vector<Numbers> Poses(const Numbers& offset) {
    Begin(offset);
    std::vector<Numbers> poses;
    for (int step = 0; step < std::ssize(controls_); ++step) {
      SetControls(step, offset);
      mj_step(m_, data_.get());
      if (step + 1 != sample_steps_[poses.size()]) continue;
      poses.emplace_back(data_->qpos, data_->qpos + m_->nq);
    }
    if (Diverged(data_.get())) {
      throw Error(
          "a rollout of the reference diverged; lower --amplitude or "
          "--horizon, or the model's timestep");
    }
    return poses;
  }

  const mjModel* m_;
  DataPtr start_;
  DataPtr data_;
  std::vector<int> sample_steps_;
  std::vector<Numbers> controls_;
  LinearizedStep step_;
  Workspace workspace_;
};

double RelativeDistance(const Numbers& slope, const Numbers& reference) {
  const double distance = Length(Moved(slope, -1, reference));
  return distance == 0 ? 0 : distance / Length(reference);
}

double StandardError(const std::vector<PoseSlopes>& secants, std::size_t sample,
                     const Numbers& mean) {
  double squares = 0;
  for (const PoseSlopes& secant : secants) {
    squares += std::pow(RelativeDistance(secant[sample], mean), 2);
  }
  const auto count = static_cast<double>(secants.size());
  return std::sqrt(squares / (count * (count - 1)));
}

ChainErrors Judge(const std::vector<PoseSlopes>& chains, std::size_t sample,
                  const Numbers& reference) {
  if (chains.empty()) return {kFailed, kFailed, kFailed};
  Numbers errors(chains.size());
  std::ranges::transform(chains, errors.begin(), [&](const PoseSlopes& chain) {
    return RelativeDistance(chain[sample], reference);
  });
  return {Median(errors), RelativeDistance(MeanAt(chains, sample), reference),
          std::ranges::max(errors)};
}

// One sample for each time, or none if the offsets move nothing.
std::vector<HorizonSample> JudgeStart(Rollouts& rollouts,
                                      const HorizonOptions& options,
                                      const TaskListener& announce,
                                      std::mt19937& random,
                                      HorizonResult& result) {
  std::array<Numbers, kDirections> directions;
  for (Numbers& direction : directions) direction = rollouts.Draw(random);
  std::vector<Numbers> offsets;
  std::vector<PoseSlopes> secants;
  announce("stock rollouts");
  for (int draw = 0; draw < options.draws; ++draw) {
    offsets.push_back(Moved(Numbers(directions[0].size()), options.noise,
                            rollouts.Draw(random)));
    secants.push_back(
        rollouts.Secants(offsets[draw], directions, options.noise));
  }
  std::vector<HorizonSample> samples(secants[0].size());
  if (Length(MeanAt(secants, samples.size() - 1)) == 0) return {};

  std::array<std::vector<PoseSlopes>, kChainKinds.size()> chains;
  for (std::size_t kind = 0; kind < chains.size(); ++kind) {
    announce(kChainKinds[kind].function);
    for (int draw = 0; draw < options.chains; ++draw) {
      const Status status =
          rollouts.Chain(offsets[draw], directions, kChainKinds[kind].options,
                         chains[kind].emplace_back(), result.fallbacks[kind]);
      if (status.ok()) continue;
      if (result.failures[kind].empty())
        result.failures[kind] = status.message();
      chains[kind].clear();
      break;
    }
  }
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const Numbers reference = MeanAt(secants, i);
    samples[i].noise = StandardError(secants, i, reference);
    for (std::size_t kind = 0; kind < chains.size(); ++kind) {
      samples[i].errors[kind] = Judge(chains[kind], i, reference);
    }
  }
  return samples;
}

HorizonSample OverStarts(const std::vector<std::vector<HorizonSample>>& starts,
                         std::size_t sample) {
  const auto collect = [&](const auto& figure) {
    Numbers values(starts.size());
    std::ranges::transform(starts, values.begin(), [&](const auto& start) {
      return figure(start[sample]);
    });
    return values;
  };
  HorizonSample result = {
      .noise = Median(collect([](const auto& s) { return s.noise; }))};
  for (std::size_t kind = 0; kind < result.errors.size(); ++kind) {
    const auto of = [&](double ChainErrors::* figure) {
      return collect([&](const auto& s) { return s.errors[kind].*figure; });
    };
    result.errors[kind] = {Median(of(&ChainErrors::single)),
                           Median(of(&ChainErrors::of_mean)),
                           std::ranges::max(of(&ChainErrors::worst))};
  }
  return result;
}

}  // namespace

std::optional<int> HorizonResult::Recommended() const {
  const HorizonSample& last = samples.back();
  const double best =
      std::ranges::min(last.errors, {}, &ChainErrors::single).single;
  if (!(last.noise < kMaxUsefulNoise && best < 1)) return std::nullopt;
  const auto first = std::ranges::find_if(last.errors, [&](const auto& errors) {
    return errors.single <= best + std::max(last.noise, kMinErrorDifference);
  });
  return static_cast<int>(first - last.errors.begin());
}

HorizonResult CheckHorizon(const mjModel* m, const HorizonOptions& options,
                           const TaskListener& on_task) {
  const double steps = std::round(options.horizon / m->opt.timestep);
  if (!(steps >= 1 && steps <= kMaxHorizonSteps)) {
    throw Error(absl::StrFormat(
        "--horizon must be from one timestep, %g s, to a million of them",
        m->opt.timestep));
  }
  if (options.starts < 1) throw Error("--states must be at least 1");
  if (m->nv == 0) throw Error("the model has no joints, so nothing moves");

  HorizonResult result = {.steps = static_cast<int>(steps)};
  const int num_samples = std::min(kMaxSamples, result.steps);
  std::vector<int> sample_steps(num_samples);
  for (int i = 0; i < num_samples; ++i) {
    sample_steps[i] = result.steps * (i + 1) / num_samples;
  }

  RandomMotion motion(m, options.motion);
  std::mt19937 random(options.motion.seed);
  std::vector<std::vector<HorizonSample>> starts;
  const int count = std::min(options.starts, options.motion.steps);
  for (int start = 0; start < count; ++start) {
    for (int i = 0; start > 0 && i < options.motion.steps / count; ++i) {
      motion.Step();
    }
    Rollouts rollouts(m, motion, result.steps, sample_steps);
    const auto announce = [&](const std::string& task) {
      on_task(absl::StrFormat("Start %d of %d: %s", start + 1, count, task));
    };
    std::vector<HorizonSample> samples =
        JudgeStart(rollouts, options, announce, random, result);
    if (!samples.empty()) starts.push_back(std::move(samples));
  }
  if (starts.empty()) {
    throw Error("the controls move nothing within --horizon; make it longer");
  }
  if (std::ranges::none_of(result.failures, &std::string::empty)) {
    throw Error(result.failures[0]);
  }
  result.starts = static_cast<int>(starts.size());
  for (int i = 0; i < num_samples; ++i) {
    result.samples.push_back(OverStarts(starts, i));
    result.samples[i].time = sample_steps[i] * m->opt.timestep;
  }
  return result;
}

}  // namespace mjgrad::tools
