batch_sources = files(
  'batch.c',
  'batch_blocks.c',
  'batch_constants.c',
  'batch_layout.c',
  'batch_strips.c',
)

cuda_runtime_dep = declare_dependency(
  link_with: static_library('cuda_runtime', batch_sources, dependencies: kernels_dep),
  dependencies: kernels_dep,
)
