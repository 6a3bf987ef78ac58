// Real models for tests, and a way to keep them moving.

#ifndef MJGRAD_TESTS_SUPPORT_CORPUS_H_
#define MJGRAD_TESTS_SUPPORT_CORPUS_H_

#include <random>
#include <string>
#include <vector>

#include "tests/support/models.h"

namespace mjgrad::testing {

// The models in the folder MJGRAD_CORPUS, or else the project's own and some
// that ship with MuJoCo. A folder's index.txt, if it has one, lists them.
std::vector<std::string> CorpusPaths();

// Pushes every dof, and sets the controls inside their ranges.
void Stir(const Scene& scene, std::mt19937& random);

}  // namespace mjgrad::testing

#endif  // MJGRAD_TESTS_SUPPORT_CORPUS_H_
