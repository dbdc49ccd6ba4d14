batch_sources = files(
  'batch.c',
  'batch_blocks.c',
  'batch_constants.c',
  'batch_layout.c',
  'batch_strips.c',
)

runtime_sources = batch_sources
runtime_deps = [kernels_dep]

if have_cuda
  # Toolkits keep cuda.h in different places, and nvcc knows its own.
  listing = run_command(nvcc, '-M', '-x', 'c', '-include', 'cuda.h', '/dev/null', check: true)
  foreach header : listing.stdout().split()
    if header.endswith('/cuda.h')
      cuda_header_dep = declare_dependency(
        compile_args: ['-idirafter', import('fs').parent(header)])
    endif
  endforeach

  runtime_sources += files(
    'admission.c',
    'context.c',
    'devices.c',
    'diagnostics.c',
    'driver.c',
    'events.c',
    'group.c',
    'job.c',
    'memory.c',
    'pools.c',
    'queue.c',
    'statuses.c',
  )
  runtime_deps += [cuda_header_dep, fatbin_dep, dependency('dl')]
endif

cuda_runtime_dep = declare_dependency(
  link_with: static_library('cuda_runtime', runtime_sources, dependencies: runtime_deps),
  dependencies: runtime_deps,
)
