check_dep = dependency('check', include_type: 'system')

subdir('support')
subdir('encoder')
subdir('unit')
subdir('integration')
