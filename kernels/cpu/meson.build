# Damaged coefficients overflow, and must wrap as they do on the GPU.
cpu_kernel_args = ['-fwrapv']
cpu_kernel_parts = []

# KIND_BITS: see rows.h.
kind_bits = ['16', '32', '64', '0']
foreach bits : kind_bits
  cpu_kernel_parts += static_library('plain_rows_' + bits, 'plain_rows.c',
    c_args: cpu_kernel_args + ['-DKIND_BITS=' + bits], dependencies: base_dep)
endforeach

# Only these files get instruction-set flags, so the module loads on any processor.
levels = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  # The tuning and the unrolling gain 2% together, on AMD's processors too.
  avx2_args = ['-mavx2', '-mbmi', '-mbmi2', '-mpopcnt', '-mtune=skylake']
  if cc.get_id() == 'gcc'
    avx2_args += ['-funroll-loops', '--param=max-unroll-times=2']
  endif
  levels += {
    'avx2': avx2_args,
    'avx512': avx2_args + ['-mavx512bw', '-mavx512cd', '-mavx512dq', '-mavx512vl', '-mavx512vbmi',
      '-mavx512vbmi2'],
  }
endif

foreach level, flags : levels
  level_args = cpu_kernel_args + flags + ['-DLEVEL=' + level, '-DLEVEL_' + level]
  cpu_kernel_parts += static_library(level + '_blocks',
    'vector_blocks.c', 'vector_deep.c', 'vector_magsgn.c', 'vector_mel.c', 'vector_refine.c',
    'vector_unstuff.c', 'vector_vlc.c',
    c_args: level_args, dependencies: base_dep)
  foreach bits : kind_bits
    cpu_kernel_parts += static_library(level + '_rows_' + bits, 'vector_rows.c',
      c_args: level_args + ['-DKIND_BITS=' + bits], dependencies: base_dep)
  endforeach
endforeach

cpu_kernels_dep = declare_dependency(
  link_with: static_library('cpu_kernels',
    'classic.c', 'codewords.c', 'dispatch.c', 'plain_block.c', 'plain_cleanup.c', 'plain_refine.c',
    c_args: cpu_kernel_args, link_whole: cpu_kernel_parts, dependencies: kernels_dep),
  dependencies: kernels_dep,
)
