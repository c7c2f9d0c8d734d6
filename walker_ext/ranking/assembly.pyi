# Called only from other kernels: see assembly.pxd.
