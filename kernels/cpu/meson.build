# Damaged coefficients overflow, and must wrap as they do on the GPU.
cpu_kernel_args = ['-fwrapv']
cpu_kernel_parts = []

foreach bits : ['16', '32', '64', '0']
  cpu_kernel_parts += static_library('plain_rows_' + bits, 'plain_rows.c',
    c_args: cpu_kernel_args + ['-DKIND_BITS=' + bits], dependencies: base_dep)
endforeach

cpu_kernels_dep = declare_dependency(
  link_with: static_library('cpu_kernels',
    'classic.c', 'codewords.c', 'dispatch.c', 'plain_block.c', 'plain_cleanup.c', 'plain_refine.c',
    c_args: cpu_kernel_args, link_with: cpu_kernel_parts, dependencies: kernels_dep),
  dependencies: kernels_dep,
)
