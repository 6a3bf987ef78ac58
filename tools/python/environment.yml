# What `tools/dev python`, `package` and `lint` install into .toolchain-python/.
name: mjgrad-python
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - mujoco-python=3.12.0
  - nanobind
  - scikit-build-core
  - pip
  - pytest
  - mypy  # Here, so that it sees the types of what the code imports.
  - pytorch-cpu
  - jax
  - jaxlib=*=cpu*
  - distributed
  - pillow
  - mesalib  # With libegl, OpenGL without a display.
  - libegl
