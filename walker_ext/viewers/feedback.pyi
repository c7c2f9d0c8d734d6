# Called only from other kernels: see feedback.pxd.
