subdir('codestream')
subdir('fallback')

# Everything below libvips, which the tests and the benchmark also call directly.
engine_sources = codestream_sources + fallback_sources + files('counters.c')
if have_cuda
  engine_sources += files('cuda_engine.c', 'cuda_staging.c', 'cuda_strips.c', 'cuda_window.c',
    'streaming_copy.c')
else
  engine_sources += files('cuda_engine_stub.c')
endif
engine_deps = [cpu_kernels_dep, cuda_runtime_dep, openjpeg_dep]
engines_dep = declare_dependency(
  link_with: static_library('engines', engine_sources, dependencies: engine_deps),
  dependencies: engine_deps,
)

colour_sources = files('colour.c', 'colour_recipe.c', 'colour_space.c')
module_sources = colour_sources + files('metadata.c')
module_sources += files(
  'blocking.c',
  'choice.c',
  'htj2kload.c',
  'htj2kstats.c',
  'late_errors.c',
  'load.c',
  'module.c',
  'patches.c',
  'regions.c',
  'size_limits.c',
  'source_input.c',
  'sweep.c',
  'thumbnail.c',
  'windows.c',
)

vips_version = vips_dep.version().split('.')
vips_htj2k = shared_library('vips-htj2k', module_sources,
  name_prefix: '',
  c_args: '-DG_LOG_DOMAIN="VIPS"',
  dependencies: [engines_dep, vips_dep, gmodule_dep, dependency('dl')],
  link_args: '-Wl,--exclude-libs,ALL',
  install: true,
  install_dir: vips_dep.get_variable('libdir') / 'vips-modules-@0@.@1@'.format(vips_version[0], vips_version[1]),
)
