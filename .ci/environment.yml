# The linters that `tools/dev lint` installs into .toolchain-lint/.
name: mjgrad-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-format=22
  - clang-tools=22
  - clang-22  # The compiler's own headers, which clang-tidy needs.
  - ruff=0.16
