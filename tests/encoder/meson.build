encoder_dep = declare_dependency(
  link_with: static_library('encoder',
    'blocks.c', 'classic_block.c', 'encoder.c', 'ht_block.c', 'markers.c', 'packets.c',
    'picture.c', 'random.c', 'stream.c', 'style.c', 'transform.c',
    dependencies: kernels_dep),
  dependencies: kernels_dep,
)

encode = executable('encode', 'main.c', dependencies: encoder_dep)
