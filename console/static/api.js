// Asking the console, which asks the door.

import { sleep, visible } from "./dom.js";

const PULSE_TIMEOUT_MS = 5000;

export class Refusal extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

async function ask(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Refusal("no_console", "Check that doorward console is still running.");
  });
  if (response.ok) return response.json();
  if (response.status === 401) throw new Refusal("logged_out", "Open the newest link that the console has printed.");
  const { code, message } = await response.json().catch(() => ({ message: "The console failed. See its output." }));
  throw new Refusal(code, message);
}

export const call = (op, args = {}) => ask(op, { method: "POST", body: JSON.stringify(args) });

/** For the requests that take a face, which the console refuses unless the form's consent box is ticked. */
export const callWithConsent = (form, op, args) => call(`${op}?consent=${form.elements.consent.checked}`, args);

export const shrink = (file) => ask("shrink", { method: "POST", body: file });

/** Gives `listener` the door's pulse and the one before, on each change and about once a second. */
export async function follow(listener) {
  let last = {};
  for (;;) {
    if (document.hidden) last = {}; // what happens meanwhile will not be news
    await visible();
    const query = last.count === undefined ? "" : `?seen=${last.count}`;
    const pulse = await ask(`pulse${query}`, { signal: AbortSignal.timeout(PULSE_TIMEOUT_MS) }).catch((error) => ({
      trouble: error.message,
      code: error.code,
    }));
    listener(pulse, last);
    last = pulse;
    if (pulse.count === undefined) await sleep(1000);
  }
}
