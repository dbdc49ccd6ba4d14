check_dep = dependency('check', include_type: 'system')
have_cpp = add_languages('cpp', required: false, native: false)

subdir('support')
subdir('encoder')
subdir('host_kernels')
subdir('unit')
subdir('integration')
subdir('bench')
