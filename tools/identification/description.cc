// Implements the Describe functions of identification.h.

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tools/identification/identification.h"

namespace mjgrad::tools {
namespace {

int WidestName(const Fit& fit) {
  int width = 16;
  for (const Estimate& estimate : fit.estimates) {
    width = std::max<int>(width, estimate.label.size());
  }
  for (const Score* score : {&fit.fitted, &fit.held_out}) {
    for (const ChannelScore& channel : score->channels) {
      width = std::max<int>(width, channel.name.size());
    }
  }
  return width;
}

std::string DescribeScore(const Score& score, const char* kind, int width) {
  if (score.logs.empty()) return "";
  std::string text = absl::StrFormat("%-*s %12s %12s %12s  %s\n", width,
                                     absl::StrCat(kind, "channel"), "readings",
                                     "RMS before", "RMS after", "of spread");
  for (const ChannelScore& channel : score.channels) {
    absl::StrAppendFormat(&text, "%-*s %12d %12.3g %12.3g  %.2f%%\n", width,
                          channel.name, channel.count, channel.before,
                          channel.after, 100 * channel.after / channel.spread);
  }
  if (score.logs.size() > 1) {
    absl::StrAppendFormat(&text,
                          "\n%12s %12s  %slog, as shares of the spreads\n",
                          "before", "after", kind);
    for (const LogScore& log : score.logs) {
      absl::StrAppendFormat(&text, "%11.2f%% %11.2f%%  %s\n", 100 * log.before,
                            100 * log.after, log.name);
    }
  }
  return text + "\n";
}

std::string DescribeEstimates(const Fit& fit, int width) {
  std::string text =
      absl::StrFormat("%-*s %12s %12s  %s\n", width, "parameter", "start",
                      "estimate", "uncertainty (1 sigma)");
  std::string doubts;
  for (const Estimate& estimate : fit.estimates) {
    absl::StrAppendFormat(&text, "%-*s %12.6g %12.6g", width, estimate.label,
                          estimate.start + 0.0,
                          estimate.value + 0.0);  // Never -0.
    if (std::isfinite(estimate.sigma)) {
      absl::StrAppendFormat(&text, "  +- %.2g", estimate.sigma);
    }
    if (const std::string doubt = DescribeDoubt(estimate); !doubt.empty()) {
      text += estimate.at_bound ? "  at its bound" : "  not determined";
      absl::StrAppend(&doubts, "  ", estimate.label, ": ", doubt, "\n");
    }
    text += '\n';
  }
  if (doubts.empty()) return text;
  return absl::StrCat(text, "\nThe logs do not determine\n", doubts);
}

std::string DescribeTrouble(const Fit& fit) {
  std::string contradictions, text;
  for (const Score* score : {&fit.fitted, &fit.held_out}) {
    for (const LogScore& log : score->logs) {
      if (log.contradiction.empty()) continue;
      if (std::isinf(log.after)) {
        absl::StrAppend(&text, "\nThe fitted model fails on ",
                        log.contradiction, "\n");
        continue;
      }
      absl::StrAppend(&contradictions, "  ", log.name, ": ", log.contradiction,
                      "\n");
    }
  }
  if (!contradictions.empty()) {
    absl::StrAppend(&text, "\nThese logs contradict their starting state\n",
                    contradictions,
                    "Choose another keyframe, or the start 'log' or "
                    "'estimate'.\n");
  }
  std::vector<std::string> poor;
  for (const ChannelScore& channel : fit.fitted.channels) {
    if (channel.unexplained) poor.push_back(channel.name);
  }
  if (!poor.empty()) {
    absl::StrAppend(&text, "\nThe model does not explain ",
                    absl::StrJoin(poor, ", "),
                    ".\nThe estimates may be biased. Check the start, fit more "
                    "parameters, or try more guesses or windows.\n");
  }
  if (fit.rough) {
    text +=
        "\nThe motion changes unevenly with the parameters, as when contacts "
        "chatter or it is chaotic.\nOther guesses may find a better fit.\n";
  }
  if (fit.fitted.worse || fit.held_out.worse) {
    absl::StrAppend(&text, "\nThe fit is worse than the starting model on the ",
                    fit.fitted.worse ? "fitted" : "held-out",
                    " logs. Do not use it as it is.\n");
  }
  if (fit.interrupted) {
    text += "\nThe fit was interrupted, and this is its best so far.\n";
  } else if (!fit.converged) {
    text +=
        "\nThe fit did not converge. Allow more iterations; if it stopped "
        "short of them, try bounds or windows.\n";
  }
  if (!fit.fallback.empty()) {
    absl::StrAppend(&text, "\nFinite differences were used: ", fit.fallback,
                    "\n");
  }
  return text;
}

}  // namespace

std::string DescribeDoubt(const Estimate& estimate) {
  if (estimate.at_bound && estimate.label.ends_with("/delay")) {
    return "it is held by its bound, by default one timestep or its history; "
           "for a longer delay, raise its starting value or nsample";
  }
  if (estimate.at_bound) return "it is held by its bound";
  switch (estimate.verdict) {
    case Estimate::Verdict::kDetermined:
      break;
    case Estimate::Verdict::kNoEffect:
      return "the readings do not depend on it";
    case Estimate::Verdict::kCoupled:
      return absl::StrCat("the readings show it only combined with ",
                          absl::StrJoin(estimate.partners, ", "));
    case Estimate::Verdict::kNoisy:
      return "its effect is smaller than the errors";
  }
  return "";
}

std::string DescribeFit(const Fit& fit) {
  const int width = WidestName(fit);
  return absl::StrCat(DescribeScore(fit.fitted, "", width),
                      DescribeScore(fit.held_out, "held-out ", width),
                      DescribeEstimates(fit, width), DescribeTrouble(fit));
}

}  // namespace mjgrad::tools
