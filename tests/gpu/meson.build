test('damaged_files',
  executable('test_damaged_files', 'test_damaged_files.c', dependencies: [harness_dep, sample_dep]),
  suite: 'gpu', timeout: 900)

if not have_cuda
  subdir_done()
endif

trial_dep = declare_dependency(
  link_with: static_library('trial', 'trial.c', dependencies: [harness_dep, sample_dep]),
  dependencies: [harness_dep, sample_dep],
)
auto_loads_dep = declare_dependency(
  link_with: static_library('auto_loads', 'auto_loads.c', dependencies: module_test_dep),
  dependencies: module_test_dep,
)

# Each NAME is test_NAME.c, with what else it needs. Some also run on the driver's double.
gpu_tests = {
  'auto': auto_loads_dep,
  'callers': [],
  'full_card': auto_loads_dep,
  'runtime': [],
  'soak': auto_loads_dep,
}
foreach name, needs : gpu_tests
  test(name,
    executable('test_' + name, 'test_' + name + '.c', c_args: '-DON_DEVICE=1',
      dependencies: [trial_dep, needs]),
    env: module_env, depends: vips_htj2k, suite: 'gpu', is_parallel: false, timeout: 900)
endforeach

test('access',
  executable('test_access', '../integration/test_access.c', c_args: '-DON_DEVICE=1',
    dependencies: [trial_dep, module_test_dep]),
  env: module_env, depends: vips_htj2k, suite: 'gpu', timeout: 900)

test('beside_pytorch', find_program('env'), args: ['python3', files('beside_pytorch.py')],
  env: module_env, depends: vips_htj2k, suite: 'gpu', timeout: 900)
