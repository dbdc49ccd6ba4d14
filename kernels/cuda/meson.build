nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
have_cuda = nvcc.found()
summary('GPU engine', have_cuda ? 'yes' : 'no: this build is CPU-only')
