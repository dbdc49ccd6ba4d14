test('damaged_files',
  executable('test_damaged_files', 'test_damaged_files.c', dependencies: [harness_dep, sample_dep]),
  suite: 'gpu', timeout: 900)

# Each NAME is test_NAME.c, and also runs on the driver's double.
runtime_tests = {
  'runtime': [],
}

if have_cuda
  trial_dep = declare_dependency(
    link_with: static_library('trial', 'trial.c', dependencies: [harness_dep, sample_dep]),
    dependencies: [harness_dep, sample_dep],
  )
  foreach name, needs : runtime_tests
    test(name,
      executable('test_' + name, 'test_' + name + '.c', c_args: '-DON_DEVICE=1',
        dependencies: [trial_dep, needs]),
      env: module_env, depends: vips_htj2k, suite: 'gpu', timeout: 900)
  endforeach
endif
