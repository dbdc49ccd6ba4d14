fallback_sources = files(
  'buffers.c',
  'carry.c',
  'cpu_arena.c',
  'cpu_blocks.c',
  'cpu_cell.c',
  'cpu_engine.c',
  'cpu_patches.c',
  'cpu_synthesis.c',
  'cpu_window.c',
  'openjpeg_engine.c',
  'openjpeg_reader.c',
  'workers.c',
)
