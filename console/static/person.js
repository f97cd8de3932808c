// The dialogs that edit, suspend and remove one person.

import { call } from "./api.js";
import { changedDetails, showDetails } from "./details.js";
import { $, facts, fill, h } from "./dom.js";
import { enrol } from "./enrol.js";
import { time } from "./format.js";
import { act, onSubmit, open, toast } from "./shell.js";

const form = $("#edit-form");

let person;

export function edit(chosen) {
  person = chosen;
  open($("#editing"), person.name);
  showDetails(form, person);
  fill($("#suspend"), person.suspended ? "Resume" : "Suspend");
  const about = [
    ["Looks", person.looks ? `${person.looks} (${person.sensors.join(", ")})` : "None"],
    ["3D shape", person.shape_sensors.length ? "Known" : "None, so that check is skipped"],
    person.enrolled_at && ["Added", `${time(person.enrolled_at)} by ${person.enrolled_by}`],
    ["Consent", person.consent ?? "None recorded"],
  ];
  fill($("#about"), facts(about));
}

async function update(changes, done) {
  const { name } = await call("people.update", { person: person.id, ...changes });
  $("#editing").close();
  toast(`${done} ${name}.`);
}

onSubmit(form, async () => update({ name: form.elements.person.value, details: await changedDetails(form) }, "Saved"));

$("#suspend").addEventListener("click", () => {
  const suspended = !person.suspended;
  act(form, () => update({ details: { suspended } }, suspended ? "Suspended" : "Resumed"));
});

$("#add-look").addEventListener("click", () => {
  $("#editing").close();
  enrol(person);
});

$("#remove").addEventListener("click", () => open($("#removing"), ["Remove ", h("bdi", {}, person.name), "?"]));

onSubmit($("#remove-form"), async () => {
  await call("people.remove", { person: person.id });
  $("#removing").close();
  $("#editing").close();
  toast(`Removed ${person.name}.`);
});

// The list may have been drawn again meanwhile, which leaves the browser no button to return to.
$("#editing").addEventListener("close", () => $(`[data-key="${CSS.escape(person.id)}"]`)?.focus());
