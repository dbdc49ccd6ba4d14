test('damaged_files',
  executable('test_damaged_files', 'test_damaged_files.c', dependencies: [harness_dep, sample_dep]),
  suite: 'gpu', timeout: 900)
