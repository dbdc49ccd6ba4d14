nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
have_cuda = nvcc.found()
summary('GPU engine', have_cuda ? 'yes' : 'no: this build is CPU-only')

if have_cuda
  # A cubin for each architecture, and PTX of the oldest for any other device.
  architectures = get_option('gpu_architectures')
  targets = ['-gencode=arch=compute_@0@,code=compute_@0@'.format(architectures[0])]
  foreach architecture : architectures
    targets += '-gencode=arch=compute_@0@,code=sm_@0@'.format(architecture)
  endforeach

  fatbin = custom_target('fatbin', input: 'kernels.cu', output: 'kernels.fatbin',
    depfile: 'kernels.d',
    command: [nvcc, '-fatbin', '-std=c++17', '-fmad=false', '-Xfatbin=-compress-all', targets,
      get_option('werror') ? ['-Werror=all-warnings'] : [], '-I', meson.project_source_root(),
      '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@'])

  bin2c = find_program('bin2c', import('fs').parent(nvcc.full_path()) / 'bin2c')
  fatbin_source = custom_target('fatbin_source', input: fatbin, output: 'fatbin.c', capture: true,
    command: [bin2c, '--const', '--name', 'htj2k_fatbin', '@INPUT@'])

  # The declaration gives the array its alignment.
  fatbin_dep = declare_dependency(
    link_with: static_library('fatbin', fatbin_source,
      c_args: ['-include', meson.current_source_dir() / 'fatbin.h']),
    include_directories: root_include,
  )
endif
