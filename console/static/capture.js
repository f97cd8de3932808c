// A guided capture at the door's camera, shown in a dialog in place of its form.

import { call, callWithConsent } from "./api.js";
import { watch } from "./camera.js";
import { $, fill, h, sleep } from "./dom.js";
import { sentence } from "./format.js";

const POLL_MS = 150;
const READ_MS = 1200; // to read an instruction and follow it

/** Takes every step, and returns what `finish` makes of the capture. `signal` cancels it. */
export async function guided(form, begin, signal, finish) {
  const { capture, steps } = await callWithConsent(form, "capture.begin", begin);
  const ended = new AbortController();
  const poll = async () => {
    await sleep(POLL_MS);
    signal.throwIfAborted();
    return call("capture.poll", { capture });
  };
  form.hidden = true;
  $("#capture").hidden = $("#capture-camera").hidden = false;
  $("[data-close]", form.closest("dialog")).focus();
  watch({ color: $("#capture-view") }, ended.signal);
  try {
    for (const [at, step] of steps.entries()) {
      instruct(step.instruction, steps.length > 1 && `Step ${at + 1} of ${steps.length}`);
      await take(capture, step, poll);
    }
    ended.abort();
    $("#capture-camera").hidden = true;
    return await finish(capture);
  } finally {
    ended.abort();
    form.hidden = false;
    $("#capture").hidden = true;
    await call("capture.cancel", { capture }).catch(() => {}); // it would lapse anyway
  }
}

export function instruct(instruction, count) {
  fill($("#capture-instruction"), instruction);
  fill($("#capture-count"), count);
  progress(0);
}

export function progress(share, hint) {
  $("#capture-progress").value = share;
  fill($("#capture-hint"), hint);
}

async function take(capture, step, poll) {
  const ways = (first) => (step.prop ? [first, "Leave out"] : [first]);
  if (step.prop && (await choose(`This step needs ${step.prop}.`, ways("Ready"), poll)) !== "Ready") return;
  for (;;) {
    await sleep(READ_MS);
    let state = await call("capture.step", { capture, step: step.name });
    while (state.status === "running") {
      state = await poll();
      const distance = state.distance_mm ? ` (${(state.distance_mm / 1000).toFixed(2)} m)` : "";
      progress(state.progress, state.hint + distance);
    }
    if (state.status === "done") return;
    if ((await choose(sentence(state.hint), ways("Try again"), poll)) !== "Try again") return;
  }
}

/** It polls while it waits, or the door would end the capture. */
async function choose(question, labels, poll) {
  let chosen;
  const button = (label, at) => h("button", { class: at ? false : "primary", onclick: () => (chosen = label) }, label);
  progress(0, question);
  fill($("#capture-choices"), labels.map(button));
  $("#capture-choices button").focus();
  try {
    while (!chosen) await poll();
  } finally {
    fill($("#capture-choices"));
    progress(0);
  }
  return chosen;
}
