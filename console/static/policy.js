// The Policy page: thresholds, history and rollback, and calibration at the camera.

import { Refusal, call } from "./api.js";
import { guided, instruct, progress } from "./capture.js";
import { $, badge, empty, fill, h, prose, sleep, table } from "./dom.js";
import { describeChange } from "./effect.js";
import { CHECKS, capital, learnZone, sentence, threshold, time } from "./format.js";
import { act, onSubmit, open, start, toast } from "./shell.js";
import { showTuning } from "./tuning.js";

const HISTORY = 30;
const TRAINING_POLL_MS = 300;

let policy, curves, history;
let rollback, closing;

async function load() {
  try {
    const versions = call("policy.history", { limit: HISTORY });
    const [newest, listed] = await Promise.all([call("policy.show"), versions, learnZone()]);
    if (newest.version !== policy?.version) curves = await call("curves");
    history = listed;
    policy = newest;
    setShown(true);
    show();
  } catch (error) {
    setShown(false);
    if (error.code !== "not_calibrated") throw error;
    fill(
      $("#missing"),
      empty("The door is not calibrated", "It refuses everyone until it is. Choose Calibrate to begin."),
    );
  }
}

function setShown(calibrated) {
  $("#calibrated").hidden = !calibrated;
  $("#missing").hidden = calibrated;
}

function show() {
  fill($("#version"), `Version ${policy.version}, for a ${policy.sensor} camera`);
  fill(
    $("#notes"),
    policy.notes.map((note) => h("li", {}, prose(sentence(note)))),
  );
  fill($("#history"), table(["Version", "When", "Change", "Thresholds asked for", ""], history.map(versionRow)));
  showTuning(policy, curves);
}

function versionRow({ version, time: when, by, note, thresholds }) {
  const back = {
    "data-key": version,
    "aria-label": `Roll back to version ${version}`,
    onclick: () => offerRollback(version),
  };
  return [
    h("strong", {}, version),
    h("time", {}, time(when)),
    `${capital(note)}, by ${by}`,
    h(
      "div",
      { class: "scores" },
      CHECKS.map((check) => h("span", {}, `${check} ${threshold(thresholds[check])}`)),
    ),
    version === policy.version ? badge("In force", "good") : h("button", back, "Roll back"),
  ];
}

function offerRollback(version) {
  rollback = { to: version, expected_version: policy.version };
  open($("#restoring"), `Roll back to version ${version}?`);
  fill($("#restore-effect"));
  act($("#restore-form"), async () => {
    fill($("#restore-effect"), describeChange(await call("policy.rollback", { ...rollback, dry_run: true })));
  });
}

onSubmit($("#restore-form"), async () => {
  const applied = await call("policy.rollback", rollback);
  $("#restoring").close();
  toast(`Rolled back. Policy ${applied.policy.version} is in force.`);
});

async function train(capture, person) {
  instruct("Training. Keep this open until it ends.");
  let state = await call("capture.train", { capture, person });
  while (state.status === "running") {
    progress(state.progress);
    await sleep(TRAINING_POLL_MS);
    closing.throwIfAborted();
    state = await call("capture.training", { capture });
  }
  if (!state.calibration) throw new Refusal("refused", `Training failed, and nothing was changed: ${state.error}`);
  return call("policy.calibrate", { calibration: state.calibration });
}

$("#calibrate").addEventListener("click", () => (closing = open($("#calibrating"))));

onSubmit($("#calibrate-form"), async () => {
  const form = $("#calibrate-form");
  const begin = { purpose: "calibrate", add: form.elements.add.checked };
  const { version } = await guided(form, begin, closing, (capture) => train(capture, form.elements.person.value));
  $("#calibrating").close();
  toast(`Calibrated. Policy ${version} is in force.`);
});

start(load, $("#missing"));
