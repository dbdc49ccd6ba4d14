harness_dep = declare_dependency(
  link_with: static_library('harness', 'harness.c', dependencies: [base_dep, check_dep]),
  dependencies: [base_dep, check_dep],
)
