// Seeded MJCF models that mix the analytic features.

#ifndef MJGRAD_TESTS_SUPPORT_RANDOM_MODEL_H_
#define MJGRAD_TESTS_SUPPORT_RANDOM_MODEL_H_

#include <random>
#include <string>

namespace mjgrad::testing {

std::string RandomModel(std::mt19937& random);

}  // namespace mjgrad::testing

#endif  // MJGRAD_TESTS_SUPPORT_RANDOM_MODEL_H_
