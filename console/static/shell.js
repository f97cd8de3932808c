// What the administrator's pages share: the door's name, the warning that it is out of reach, forms and dialogs.

import { Refusal, follow } from "./api.js";
import { $, badge, empty, fill, h, oneAtATime } from "./dom.js";
import { sentence } from "./format.js";

const REFRESH_REST_MS = 100;
const TOAST_MS = 6000;
const OUT_OF_REACH = ["unreachable", "no_console"];
const TROUBLES = { no_console: "The console is unreachable.", logged_out: "You are logged out." };

/**
 * Calls `load` now, and whenever the log grows or the door comes back.
 * Its failures are shown in `place`. Returns a function that calls it again.
 */
export function start(load, place) {
  let retry = false;
  const refresh = oneAtATime(async () => {
    retry = false;
    await load().catch((error) => {
      retry = OUT_OF_REACH.includes(error.code);
      fill(place, failure(error));
    });
  }, REFRESH_REST_MS);
  refresh();
  follow((pulse, last) => {
    showPulse(pulse);
    if (retry || pulse.logged !== last.logged || pulse.trouble !== last.trouble) refresh();
  });
  return refresh;
}

export function showPulse({ door, trouble, code }) {
  if (door) fill($("#door"), door);
  const title = h("strong", {}, TROUBLES[code] ?? "The door is unreachable.");
  fill($("#trouble"), trouble && [title, " ", sentence(trouble), code ? "" : " Trying again…"]);
}

function failure(error) {
  if (!(error instanceof Refusal)) reportError(error);
  const away = OUT_OF_REACH.includes(error.code);
  return empty("Nothing to show", away ? "This fills in when the connection is back." : sentence(error.message));
}

export const outcomeBadge = ({ outcome }) => (outcome === "grant" ? badge("Granted", "good") : badge("Refused", "bad"));

export const who = ({ name, person }) =>
  name ? h("bdi", {}, name) : h("span", { class: "quiet" }, person ? "Removed person" : "Not identified");

let toastTimer;

export function toast(text) {
  fill($("#toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill($("#toast")), TOAST_MS);
}

/** Does `work` unless the form is busy already, and shows a failure in the form. */
export async function act(form, work) {
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  fill($(".error", form));
  try {
    await work();
  } catch (error) {
    if (error.name !== "AbortError") fill($(".error", form), sentence(error.message));
  } finally {
    form.ariaBusy = "false";
  }
}

export function onSubmit(form, work) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    act(form, work);
  });
}

export function onFilter(form, changed) {
  form.addEventListener("input", changed);
  form.addEventListener("submit", (event) => event.preventDefault());
}

/** Opens a dialog with its form blank. The signal tells when it closes. */
export function open(dialog, title) {
  const closing = new AbortController();
  $("form", dialog).reset();
  fill($(".error", dialog));
  if (title) fill($("h2", dialog), title);
  dialog.addEventListener("close", () => closing.abort(), { once: true });
  dialog.showModal();
  $("input", dialog)?.focus();
  return closing.signal;
}

/** Two buttons for the neighbouring pages of a list; `go` gets -1 or 1. */
export function pager([back, forth], hasBack, hasForth, go) {
  const button = (label, step, possible) =>
    h("button", { "data-key": label, disabled: !possible, onclick: () => go(step) }, label);
  fill($("#pager"), (hasBack || hasForth) && [button(back, -1, hasBack), button(forth, 1, hasForth)]);
}

for (const button of document.querySelectorAll("[data-close]")) {
  button.addEventListener("click", () => button.closest("dialog").close());
}
