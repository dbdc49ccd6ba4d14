cuda_runtime_dep = kernels_dep
