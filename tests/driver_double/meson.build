if not have_cuda
  subdir_done()
endif

driver_double = shared_library('cuda', 'allocations.c', 'control.c', 'devices.c', 'streams.c',
  soversion: '1', override_options: ['b_lundef=false'],
  dependencies: [host_kernels_dep, cuda_header_dep])

# Meson puts the folder of a library that a test links in its LD_LIBRARY_PATH.
double_test_dep = declare_dependency(link_with: driver_double, dependencies: trial_dep)

double_tests = {
  'devices': ['test_devices.c', false],
  'faults': ['test_faults.c', true],
  'groups': ['test_groups.c', false],
  'auto': ['../gpu/test_auto.c', true],
  'callers': ['../gpu/test_callers.c', false],
  'runtime': ['../gpu/test_runtime.c', false],
  'soak': ['../gpu/test_soak.c', true],
}

# With each is whether it uses libvips, whose locks ThreadSanitizer cannot see. Nor can it see those
# of GLib's slice allocator.
foreach name, about : double_tests
  test(name,
    executable('test_' + name, about[0], c_args: '-DON_DEVICE=0',
      dependencies: [double_test_dep, about[1] ? auto_loads_dep : []]),
    env: module_env + {'G_SLICE': 'always-malloc'}, depends: about[1] ? [vips_htj2k] : [],
    suite: about[1] ? 'double' : ['double', 'threads'], timeout: 900)
endforeach

# The kernels' host build is slow, so these get few seeds.
test('damaged_files',
  executable('test_damaged_files', '../gpu/test_damaged_files.c', dependencies: double_test_dep),
  env: {'HTJ2K_SEEDS': '80'}, suite: 'double', timeout: 900)
test('properties',
  executable('test_properties', '../conformance/test_properties.c',
    c_args: ['-DENGINE=htj2k_cuda_decode', '-DON_DEVICE=1'], dependencies: double_test_dep),
  env: {'HTJ2K_SEEDS': '12'}, suite: 'double', timeout: 900)
