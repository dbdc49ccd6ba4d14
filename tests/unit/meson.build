# Each NAME is test_NAME.c, with what it needs besides the harness and the engines.
unit_tests = {
  'cpu_blocks': [encoder_dep],
  'cpu_rows': [],
  'cuda_kernels': [trial_dep, encoder_dep],
  'encoder': [encoder_dep],
  'kernels_corpus': [trial_dep],
}

foreach name, needs : unit_tests
  test(name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: [harness_dep, engines_dep, needs]),
    suite: 'unit', timeout: 900)
endforeach

test_cpu_engine = executable('test_cpu_engine', 'test_cpu_engine.c',
  dependencies: [harness_dep, engines_dep, encoder_dep])
test('cpu_engine', test_cpu_engine, suite: ['unit', 'threads'], timeout: 900)
test('cpu_corpus', test_cpu_engine, env: ['HTJ2K_TEST_CORPUS_LEVELS=1'], suite: 'unit', timeout: 900)
test('pools',
  executable('test_pools', 'test_pools.c', link_args: '-Wl,--wrap=pthread_create',
    dependencies: [harness_dep, engines_dep]),
  suite: ['unit', 'threads'], timeout: 900)
