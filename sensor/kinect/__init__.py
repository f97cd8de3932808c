"""A Kinect v1 (models 1414, 1473 and Kinect for Windows) over USB.

    bus, transfers, motor    pyusb and libusb: find the device, keep transfers queued, set the lamp
    link                     the seam: control bytes and finished transfers, and nothing above it knows of USB
    commands, driver         start the camera and deliver frames, with deadlines
    packets, pairing         pure: transfers in, whole frames out
    calibration, images      pure: bytes in, millimetres and colours out, and only when they are asked for

The protocol is unpublished. Every number here is as libfreenect 0.7.5 uses it, unless another source is named.
"""
