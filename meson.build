project('vips-htj2k', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.62',
  default_options: ['c_std=gnu11', 'buildtype=release', 'warning_level=2'],
)

cc = meson.get_compiler('c')

# The engines give the same bytes only if no compiler fuses a multiply with an add.
add_project_arguments('-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64', '-ffp-contract=off',
  '-fvisibility=hidden', '-Wshadow', '-Wmissing-prototypes', '-Wno-unused-parameter',
  language: 'c')

root_include = include_directories('.')
glib_dep = dependency('glib-2.0', include_type: 'system')
gmodule_dep = dependency('gmodule-no-export-2.0', include_type: 'system')
vips_dep = dependency('vips', version: '>=8.14', include_type: 'system')
openjpeg_dep = dependency('libopenjp2', include_type: 'system')
base_dep = declare_dependency(
  include_directories: root_include,
  dependencies: [glib_dep, dependency('threads'), cc.find_library('m')],
)

subdir('kernels')
subdir('cuda_runtime')
subdir('loader')
if get_option('tests')
  subdir('tests')
endif
