/* The stages of a decode, in the order in which they run, as one module. */
#ifdef __CUDACC__
#include "kernels/cuda/simt.cuh"
#endif

#include "kernels/cuda/unstuff.cuh"

#include "kernels/cuda/vlc.cuh"

#include "kernels/cuda/refinement.cuh"

#include "kernels/cuda/magsgn.cuh"

#include "kernels/cuda/wavelet.cuh"

#include "kernels/cuda/pack.cuh"
