kernels_dep = declare_dependency(
  link_with: static_library('kernels', 'cxtvlc.c', 'status.c', dependencies: base_dep),
  dependencies: base_dep,
)

subdir('cpu')
subdir('cuda')
