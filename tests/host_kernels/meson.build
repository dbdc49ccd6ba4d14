# The kernels' source is C++, though it needs no C++ library.
add_languages('cpp', native: false)

host_kernels_dep = declare_dependency(
  link_with: static_library('host_kernels', 'fibers.c', 'launch.cpp',
    cpp_args: ['-std=c++17', '-ffp-contract=off', '-fno-strict-aliasing', '-fno-exceptions',
      '-fno-rtti', '-fvisibility=hidden', '-Wshadow', '-Wno-unused-parameter'],
    dependencies: base_dep),
  dependencies: base_dep,
)

trial_dep = declare_dependency(
  link_with: static_library('trial', 'trial.c', dependencies: [host_kernels_dep, engines_dep, check_dep]),
  dependencies: host_kernels_dep,
)
