// The dialog that enrols a person, or adds a look to one, at the camera or from photos.

import { Refusal, call, callWithConsent, shrink } from "./api.js";
import { guided } from "./capture.js";
import { changedDetails, showDetails } from "./details.js";
import { $ } from "./dom.js";
import { count } from "./format.js";
import { onSubmit, open, toast } from "./shell.js";

const MAX_PHOTOS = 20;
const DOUBTS = ["duplicate_face", "different_face"];
const form = $("#enrol-form");
const fields = form.elements;

let closing;
let look; // kept after a refusal that was not about the face, so that nobody need pose again

export function enrol(person) {
  closing = open($("#enrolling"), person ? "Add a look" : "Enrol a person");
  showDetails(form, person);
  look = null;
  $("#force").hidden = true;
  showSource();
}

function showSource() {
  fields.photos.required = fields.source.value === "photos";
  $("#photos").hidden = !fields.photos.required;
}

async function fromCamera(request) {
  const finish = (capture) => call("capture.look", { capture });
  const doubted = !$("#force").hidden && !request.force;
  if (!look || doubted) look = await guided(form, { purpose: "enrol" }, closing, finish);
  closing.throwIfAborted();
  return callWithConsent(form, "people.enrol", { ...request, templates: [look] });
}

/** Every file is read before any is enrolled. */
async function fromPhotos(request) {
  const files = [...fields.photos.files];
  if (files.length > MAX_PHOTOS) throw new Refusal("invalid", `Choose ${MAX_PHOTOS} photos at most`);
  const blame = (file, before) => (error) => {
    const kept = before ? ` The ${count(before, "photo")} before it went in.` : "";
    throw new Refusal(error.code, `“${file.name}”: ${error.message.replace(/\.?$/, ".")}${kept}`);
  };
  const photos = [];
  for (const file of files) photos.push(await shrink(file).catch(blame(file, 0)));
  const replies = [];
  for (const [at, photo] of photos.entries()) {
    closing.throwIfAborted();
    replies.push(await callWithConsent(form, "people.enrol_photo", { ...request, photo }).catch(blame(files[at], at)));
  }
  return { ...replies.at(-1), outcome: replies[0].outcome };
}

onSubmit(form, async () => {
  const details = await changedDetails(form);
  const request = { name: fields.person.value, details, force: fields.force.checked };
  try {
    const { name, looks, outcome } = await (fields.source.value === "photos" ? fromPhotos : fromCamera)(request);
    $("#enrolling").close();
    toast(outcome === "enrolled" ? `Enrolled ${name}.` : `${name} now has ${count(looks, "look")}.`);
  } catch (error) {
    if (!DOUBTS.includes(error.code)) throw error;
    $("#force").hidden = false;
    throw new Refusal(error.code, error.message.replace("use `enroll --force`", "tick the box below"));
  }
});
form.addEventListener("change", showSource);
