# Called only from other kernels: see viewer_features.pxd.
