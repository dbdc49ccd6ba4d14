if not have_cuda
  subdir_done()
endif

driver_double = shared_library('cuda', 'allocations.c', 'control.c', 'devices.c', 'streams.c',
  soversion: '1', override_options: ['b_lundef=false'],
  dependencies: [host_kernels_dep, cuda_header_dep])

# The runtime's dlopen() finds the double because it is loaded already.
double_test_dep = declare_dependency(link_with: driver_double,
  link_args: '-Wl,--undefined=double_calls,--no-as-needed', dependencies: trial_dep)

foreach name, needs : runtime_tests
  test(name,
    executable('test_' + name, '../gpu/test_' + name + '.c', c_args: '-DON_DEVICE=0',
      dependencies: [double_test_dep, needs]),
    env: module_env, depends: vips_htj2k, suite: needs.length() == 0 ? ['double', 'threads'] : 'double',
    timeout: 900)
endforeach

# The kernels' host build is slow, so these get few seeds.
test('damaged_files',
  executable('test_damaged_files', '../gpu/test_damaged_files.c', dependencies: double_test_dep),
  env: {'HTJ2K_SEEDS': '80'}, suite: 'double', timeout: 900)
test('properties',
  executable('test_properties', '../conformance/test_properties.c',
    c_args: ['-DENGINE=htj2k_cuda_decode', '-DON_DEVICE=1'], dependencies: double_test_dep),
  env: {'HTJ2K_SEEDS': '12'}, suite: 'double', timeout: 900)
