# Each NAME is test_NAME.c, with what it needs besides the harness and the engines.
unit_tests = {
  'cuda_kernels': [trial_dep, encoder_dep],
  'encoder': [encoder_dep],
  'kernels_corpus': [trial_dep],
}

foreach name, needs : unit_tests
  test(name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: [harness_dep, engines_dep, needs]),
    suite: 'unit', timeout: 900)
endforeach
