"""3D face shape: finding a face in a scan, and comparing two. Lengths are millimetres, y is up, faces look along +z."""
