subdir('codestream')
subdir('fallback')

# Everything below libvips, which the tests and the benchmark also call directly.
engine_sources = codestream_sources + fallback_sources + files('counters.c')
engine_sources += files('cuda_engine_stub.c')
engine_deps = [cpu_kernels_dep, cuda_runtime_dep, openjpeg_dep]
engines_dep = declare_dependency(
  link_with: static_library('engines', engine_sources, dependencies: engine_deps),
  dependencies: engine_deps,
)

module_sources = files('colour.c', 'colour_recipe.c', 'colour_space.c', 'metadata.c')
