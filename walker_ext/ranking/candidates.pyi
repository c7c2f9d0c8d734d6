# Called only from other kernels: see candidates.pxd.
