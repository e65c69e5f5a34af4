// The kernels of a program over views, launched one after another by CudaViewRunner.java.
#include "cells.cuh"
#include "convolve.cuh"
#include "view_attention.cuh"
