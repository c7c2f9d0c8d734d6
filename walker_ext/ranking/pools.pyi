# Called only from other kernels: see pools.pxd.
