"""A simulated Kinect and the people who stand before it, for the demo and for tests. It needs no data or hardware."""

from doorward.sensor.simulated.camera import CAMERA, SimulatedCamera, eyes, frame, frames
from doorward.sensor.simulated.subjects import Subject, generated, photograph, portrait

__all__ = ["CAMERA", "SimulatedCamera", "Subject", "eyes", "frame", "frames", "generated", "photograph", "portrait"]
