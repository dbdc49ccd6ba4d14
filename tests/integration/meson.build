# These load the module into libvips and use it through the public API.
module_test_dep = declare_dependency(
  link_with: static_library('module_harness', '../support/module.c',
    dependencies: [harness_dep, vips_dep, gmodule_dep]),
  dependencies: [harness_dep, encoder_dep, vips_dep, gmodule_dep],
)
module_env = {'HTJ2K_MODULE': vips_htj2k.full_path()}
box_writer = files('../support/box_writer.c')

# Each NAME is test_NAME.c, with any other sources that it needs.
integration_tests = {
  'access': [],
  'blocking': [],
  'colour': box_writer,
  'container': box_writer,
  'loader': [],
  'openjpeg': box_writer,
  'thumbnail': box_writer,
}

foreach name, sources : integration_tests
  test(name, executable('test_' + name, 'test_' + name + '.c', sources, dependencies: module_test_dep),
    env: module_env, depends: vips_htj2k, suite: 'integration', timeout: 900)
endforeach
