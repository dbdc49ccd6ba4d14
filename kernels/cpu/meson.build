cpu_kernels_dep = declare_dependency(
  link_with: static_library('cpu_kernels', 'classic.c', dependencies: kernels_dep),
  dependencies: kernels_dep,
)
