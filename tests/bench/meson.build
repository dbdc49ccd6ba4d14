timer_sources = files('engines.c', 'libvips.c', 'timer.c')
timer_deps = [engines_dep, vips_dep]
timer_args = []

# Older releases are slower, and cannot reuse a codestream object.
openjph_dep = dependency('openjph', version: '>=0.24', required: false, include_type: 'system')
if openjph_dep.found() and have_cpp
  timer_sources += files('openjph.cpp')
  timer_deps += openjph_dep
  timer_args += '-DHAVE_OPENJPH'
endif

nvjpeg2k = get_option('nvjpeg2k')
if nvjpeg2k != '' and have_cuda
  toolkit = import('fs').parent(nvcc.full_path()) / '..'
  timer_sources += files('nvjpeg2k.c')
  timer_deps += [
    cc.find_library('cudart_static', dirs: [toolkit / 'lib64', toolkit / 'lib', '/usr/local/cuda/lib64']),
    cuda_header_dep,
    declare_dependency(
      compile_args: ['-isystem', nvjpeg2k / 'include'],
      link_args: [nvjpeg2k / 'lib/libnvjpeg2k.so.0', '-Wl,-rpath,' + nvjpeg2k / 'lib', '-ldl', '-lrt'],
    ),
  ]
  timer_args += '-DHAVE_NVJPEG2K'
endif

executable('timer', timer_sources, c_args: timer_args, dependencies: timer_deps,
  override_options: have_cpp ? ['cpp_std=c++17'] : [], build_by_default: false)
