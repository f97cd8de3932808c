"""Notices a camera that sends the same image again. No real sensor does, because of its noise."""

from doorward.sensor.frame import Frame


class FreezeWatch:
    def __init__(self) -> None:
        self._last: dict[str, bytes] = {}

    def repeated(self, frame: Frame) -> list[str]:
        """Which of "depth" and "colour" are as in the frame before.

        A blank image may repeat: open air gives no depth, night no colour, and neither lets anyone in.
        """
        samples = {"depth": frame.coarse_depth().tobytes(), "colour": frame.color_sample()}
        last, self._last = self._last, samples
        return [name for name, sample in samples.items() if sample == last.get(name) and sample.strip(sample[:1])]


def frozen_message(repeated: list[str]) -> str:
    return f"the camera's {' and '.join(repeated)} stopped changing; if this lasts, power it off and on"
