fallback_sources = files(
  'buffers.c',
  'workers.c',
)
