cpu_kernels_dep = kernels_dep
