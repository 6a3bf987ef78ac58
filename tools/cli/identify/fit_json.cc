#include "tools/cli/identify/fit_json.h"

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tools/identification/estimates.h"
#include "tools/identification/identification.h"
#include "tools/identification/score.h"

namespace mjgrad::tools {
namespace {

using Tree = nlohmann::ordered_json;

Tree ScoreTree(const Score& score) {
  Tree tree = {{"channels", Tree::object()},
               {"logs", Tree::array()},
               {"worse", score.worse}};
  for (const ChannelScore& channel : score.channels) {
    tree["channels"][channel.name] = {{"readings", channel.count},
                                      {"spread", channel.spread},
                                      {"before", channel.before},
                                      {"after", channel.after},
                                      {"unexplained", channel.unexplained}};
  }
  for (const LogScore& log : score.logs) {
    tree["logs"].push_back({{"name", log.name},
                            {"before", log.before},
                            {"after", log.after},
                            {"start", log.start},
                            {"contradiction", log.contradiction}});
  }
  return tree;
}

}  // namespace

std::string FitJson(const Fit& fit) {
  Tree tree = {{"ok", fit.ok()},
               {"converged", fit.converged},
               {"interrupted", fit.interrupted},
               {"iterations", fit.iterations},
               {"doubts", Tree::object()}};
  auto row = fit.covariance.begin();
  for (const Estimate& estimate : fit.estimates) {
    tree["values"][estimate.label] = estimate.value;
    tree["uncertainties"][estimate.label] = estimate.sigma;
    if (const std::string doubt = DescribeDoubt(estimate); !doubt.empty()) {
      tree["doubts"][estimate.label] = doubt;
    }
    const auto end = row + std::ssize(fit.estimates);
    tree["covariance"].push_back(std::vector<double>(row, end));
    row = end;
  }
  tree["fitted"] = ScoreTree(fit.fitted);
  tree["held_out"] = ScoreTree(fit.held_out);
  return tree.dump(2, ' ', false, Tree::error_handler_t::replace) + '\n';
}

}  // namespace mjgrad::tools
