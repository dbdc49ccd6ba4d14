codestream_sources = files(
  'error.c',
  'gather.c',
  'input.c',
)
