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
foreach name, needs : {'runtime': [], 'callers': [], 'soak': auto_loads_dep, 'full_card': auto_loads_dep}
  test(name,
    executable('test_' + name, 'test_' + name + '.c', c_args: '-DON_DEVICE=1',
      dependencies: [trial_dep, needs]),
    env: module_env, depends: vips_htj2k, suite: 'gpu', is_parallel: false, timeout: 900)
endforeach

test('beside_pytorch', find_program('env'), args: ['python3', files('beside_pytorch.py')],
  env: module_env, depends: vips_htj2k, suite: 'gpu', timeout: 900)
