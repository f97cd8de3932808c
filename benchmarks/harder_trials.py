"""`python -m benchmarks.harder_trials`: door trials beyond the standard composed sets. Every attack is composed.

Each set of people is tried at three doors: one calibrated on 14 other people with recorded attacks, one on those
people without attacks, and a home calibrated on six frames of one other person. Last come the impostor tails behind
the match floor, and the relief of real depth frames.
"""

import cv2
import numpy as np

from benchmarks import accuracy, recognition
from doorward.daemon.engine import finder
from doorward.policy.thresholds import floors, impostor_score
from doorward.sensor.recording import Recording
from doorward.vision.align import align
from tests.support import scenes

DEVELOPMENT, TRIED = 14, 24


def conditions(name, still, rng):
    mask = scenes.compose().mask(still, rng)
    for kind, subject, expected in ("bona fide", still, name), ("mask", mask, None):
        yield kind, scenes.film(subject, jpeg=True), expected
        yield f"{kind}, light / 3", scenes.film(subject, light=1 / 3, jpeg=True), expected
        yield f"{kind}, 0.6 m", scenes.film(scenes.placed(subject, 600), jpeg=True), expected
        yield f"{kind}, 1.35 m", scenes.film(scenes.placed(subject, 1350), jpeg=True), expected


def sheets(still, rng):
    for shape in scenes.SHAPES:
        yield "A4 sheet", scenes.film(scenes.sheet(still, shape, rng)), None
        worn = scenes.sheet(still, shape, rng, cut_out=True, eye_holes=rng.random() < 0.5)
        yield "worn cut-out", scenes.film(worn), None


def doors(models, collection):
    rng = np.random.default_rng(1)
    looks = {
        folder.name: scenes.compose().looks(folder, rng) for folder in scenes.people(collection)[-DEVELOPMENT - TRIED :]
    }
    names = list(looks)
    takes = scenes.development_set({name: looks[name] for name in names[:DEVELOPMENT]}, rng)
    tried = {name: looks[name][1] for name in names[DEVELOPMENT:]}
    people = {name: scenes.film(looks[name][0], 4, seed=9, jpeg=True) for name in tried}
    sets = {"recorded attacks": takes, "no attacks": [take for take in takes if not take.attack], "a home": takes[:1]}
    sites = {f"{collection}, {title}": accuracy.site(models, takes, people) for title, takes in sets.items()}
    accuracy.report(models, sites, (trial for item in tried.items() for trial in conditions(*item, rng)))
    home = dict([sites.popitem()])  # it has no shape check to help against sheets
    accuracy.report(models, home, (trial for still in tried.values() for trial in sheets(still, rng)))


def real_depth(models):
    """The faces in every frame of the Kinect v2 set that the door would use, with their person."""
    frames = ((folder.name, frame) for folder in scenes.people("rgbd-faces") for frame in Recording(folder))
    return [(name, seen) for name, frame in frames for seen in finder.observe(models, frame)[:1] if not seen.skip]


def photographs(models, collection):
    for path in recognition.photographs(collection):
        image = recognition.framed(cv2.imread(str(path)))
        for face in models.detect(image)[:1]:
            yield path.parent.name, align(image, face.marks)


def tail(models, title, faces):
    names, crops = zip(*faces, strict=True)
    vectors = np.array([models.embed(crop) for crop in crops])
    first, second = np.triu_indices(len(names), 1)
    scores = (vectors @ vectors.T)[first, second][np.array(names)[first] != np.array(names)[second]]
    rare = ", ".join(f"1 in {n:,}: {np.quantile(scores, 1 - 1 / n):.3f}" for n in (1000, 10_000))
    print(f"{title}: {len(scores):,} impostor pairs; {rare}; highest {scores.max():.3f}")


def main():
    models = accuracy.load_models()
    for collection in "portraits", "rgbd-faces":
        doors(models, collection)
    faces = real_depth(models)
    for collection in "orl", "portraits":
        tail(models, collection, photographs(models, collection))
    tail(models, "rgbd-faces", [(name, seen.aligned()) for name, seen in faces])
    print(f"the floor's model: {impostor_score(1e-3):.3f} and {impostor_score(1e-4):.3f}")
    for pose, chosen in ("frontal", range(1)), ("turned, raised, lowered or free", range(1, 6)):
        passed = [(seen.relief or 0) >= floors(1).relief for _, seen in faces if seen.view.index in chosen]
        print(f"real depth, {pose}: {sum(passed)} of {len(passed)} frames pass the relief floor")


if __name__ == "__main__":
    main()
