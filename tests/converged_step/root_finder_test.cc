#include "plugin/converged_step/root_finder.h"

#include <cmath>
#include <functional>

#include "gtest/gtest.h"

namespace mjgrad::testing {
namespace {

// Returns the number of samples taken.
int SampleUntilDone(RootFinder& root,
                    const std::function<double(double)>& gap) {
  int samples = 0;
  for (; !root.done(); ++samples) root.Add(root.time(), gap(root.time()));
  return samples;
}

TEST(RootFinder, FreeFlightNeedsOneSampleEvenIfItStartsOnTheSurface) {
  for (const double height : {0.0, 0.3}) {
    const auto gap = [=](double t) { return height + t - 2 * t * t; };
    RootFinder root(0, height, 1, 1);
    root.Add(1, gap(1));
    EXPECT_EQ(SampleUntilDone(root, gap), 1);
    EXPECT_NEAR(root.time(), (1 + std::sqrt(1 + 8 * height)) / 4, 1e-15);
    EXPECT_NEAR(root.slope(), 1 - 4 * root.time(), 1e-12);
  }
}

// A parabola through such a hop's samples can fall where the hop began.
TEST(RootFinder, AShortHopIsNotMistakenForItsStart) {
  for (const double rounding : {-1e-16, 0.0, 1e-16}) {
    for (int k = 0; k < 15; ++k) {
      const double landing = 0.01 * std::pow(1.3, k);
      const auto gap = [=](double t) {
        return rounding + t * (landing - t) * (1.1 - t) / (landing + 3 * t);
      };
      RootFinder root(0, rounding, 1.1, 1);
      root.Add(1, gap(1));
      SampleUntilDone(root, gap);
      EXPECT_NEAR(root.time(), landing, 1e-9);
    }
  }
}

TEST(RootFinder, ASmoothGapConvergesToRoundingFromOneSide) {
  const auto gap = [](double t) { return std::cos(2 * t) - 0.5; };
  RootFinder root(1, gap(1), -2 * std::sin(2.0), 1);
  EXPECT_LE(SampleUntilDone(root, gap), 6);
  EXPECT_NEAR(root.time(), std::acos(0.5) / 2, 2e-15);
}

TEST(RootFinder, ARootOutsideTheIntervalGivesItsNearerEnd) {
  for (const double outside : {-0.5, 1.5}) {
    const auto gap = [=](double t) { return outside - t; };
    RootFinder root(0.5, gap(0.5), -1, 1);
    EXPECT_EQ(SampleUntilDone(root, gap), 1);
    EXPECT_EQ(root.time(), outside < 0 ? 0 : 1);
    EXPECT_EQ(std::abs(root.gap()), 0.5);
  }
}

TEST(RootFinder, AJumpEndsTheSearchWithoutARoot) {
  const auto gap = [](double t) { return t < 0.3 ? 1.0 : -1.0; };
  RootFinder root(1, -1, -1, 1);
  EXPECT_LE(SampleUntilDone(root, gap), 16);
  EXPECT_EQ(std::abs(root.gap()), 1);
}

}  // namespace
}  // namespace mjgrad::testing
