sample_dep = declare_dependency(
  link_with: static_library('sample', 'sample.c', dependencies: [engines_dep, encoder_dep]),
  dependencies: [engines_dep, encoder_dep],
)
edited_file = static_library('edited_file', 'file.c', dependencies: [harness_dep, sample_dep])

# The tables of options leave most fields zero, which clang would warn of.
foreach name : ['classic', 'damage', 'oddities', 'reading', 'refusals', 'reports']
  test(name,
    executable('test_' + name, 'test_' + name + '.c',
      c_args: '-Wno-missing-field-initializers', link_with: edited_file,
      dependencies: [harness_dep, sample_dep]),
    suite: name == 'reading' ? ['conformance', 'threads'] : 'conformance', timeout: 900)
endforeach

foreach engine, suite : {'cpu': 'conformance', 'cuda': 'gpu'}
  test('properties_' + engine,
    executable('test_properties_' + engine, 'test_properties.c',
      c_args: ['-DENGINE=htj2k_@0@_decode'.format(engine), '-DON_DEVICE=@0@'.format(engine == 'cuda')],
      dependencies: [harness_dep, sample_dep]),
    suite: suite, timeout: 900)
endforeach
