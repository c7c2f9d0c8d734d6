# Called only from other kernels: see network.pxd.
