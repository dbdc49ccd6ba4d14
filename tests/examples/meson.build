# These tests use the module as users do: through programs that find it in libvips' module folder.
user_home = meson.current_build_dir() / 'vips-home'
run_command(meson.project_source_root() / 'tools/vips-home', user_home, vips_htj2k.full_path(), check: true)

preload = []
needed = [vips_htj2k]
if get_option('b_sanitize').contains('address')
  foreach library : ['libasan.so', 'libstdc++.so.6']
    preload += run_command(cc, '-print-file-name=' + library, check: true).stdout().strip()
  endforeach
  start_asan = shared_library('start_asan', 'start_asan.c', link_args: '-Wl,-z,initfirst')
  preload += start_asan.full_path()
  needed += start_asan
endif
# The bindings would find the system's libvips rather than the one that we are built against.
if not vips_dep.get_variable('libdir').startswith('/usr/lib')
  preload += vips_dep.get_variable('libdir') / 'libvips.so.42'
endif

# The host programs keep their memory at exit.
user_env = {'VIPSHOME': user_home, 'LD_PRELOAD': ' '.join(preload), 'ASAN_OPTIONS': 'detect_leaks=0'}

foreach engine : have_cuda ? ['cpu', 'cuda'] : ['cpu']
  test('corpus_' + engine, files('../corpus'), args: engine, env: user_env, depends: needed,
    suite: 'corpus', timeout: 900)
endforeach

load_c = executable('load_c', '../../examples/load.c', dependencies: vips_dep)
load_cpp = executable('load_cpp', '../../examples/load.cpp',
  dependencies: dependency('vips-cpp', include_type: 'system'))

# Python is looked up as the tests run, which is when `run` has its environment in the path.
foreach group : ['Bindings', 'Server', 'Dask']
  test(group.to_lower(), find_program('env'), args: ['python3', files('test_examples.py'), group],
    env: user_env + {'LOAD_C': load_c.full_path(), 'LOAD_CPP': load_cpp.full_path()},
    depends: needed + [load_c, load_cpp], suite: 'examples', timeout: 900)
endforeach
