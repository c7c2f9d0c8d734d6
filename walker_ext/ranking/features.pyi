# Called only from other kernels: see features.pxd.
