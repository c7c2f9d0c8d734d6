# Called only from other kernels: see profile.pxd.
