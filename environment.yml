# The toolchain that tools/dev installs into .toolchain/.
name: mjgrad
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libmujoco=3.12.0
  - eigen
  - libabseil
  - cli11
  - nlohmann_json
  - icu  # With the next two, reads the logs of `mjgrad identify`.
  - libboost-headers
  - rapidjson
  - liblbfgs  # Only for the optimal-control demos.
  - libosqp=1  # Only for example_whole_body_qp.
  - gtest
  - benchmark
  - cxx-compiler
  - binutils  # Installing needs objdump.
  - cmake
  - ninja
  - ccache
