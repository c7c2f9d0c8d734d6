# Called only from other kernels: see trails.pxd.
