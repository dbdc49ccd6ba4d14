check_dep = dependency('check', include_type: 'system')

subdir('support')
subdir('unit')
subdir('integration')
