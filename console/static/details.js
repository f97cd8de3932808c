// The fields that describe a person, which enrolling and editing share.

import { Refusal, call } from "./api.js";
import { $ } from "./dom.js";
import { day } from "./format.js";

for (const place of document.querySelectorAll(".details")) place.append($("#details").content.cloneNode(true));

export function showDetails(form, person) {
  const { name = "", groups = [], card, valid_from, valid_until } = person ?? {};
  const texts = {
    person: name,
    groups: groups.join(", "),
    card: card ?? "",
    valid_from: day(valid_from),
    valid_until: day(valid_until),
  };
  for (const [field, text] of Object.entries(texts)) {
    Object.assign(form.elements[field], { defaultValue: text, value: text });
  }
}

/** Only what was changed, so that a time of day or somebody else's edit is not overwritten. */
export async function changedDetails({ elements: fields }) {
  const changed = (field) => fields[field].value !== fields[field].defaultValue;
  const typed = (field) => (changed(field) ? fields[field].value : "");
  const days = await call("days", { first: typed("valid_from"), last: typed("valid_until") });
  if (new Date(days.last) < Date.now()) {
    throw new Refusal("invalid", "That last day has passed. To end their access now, suspend or remove them");
  }
  const values = { card: fields.card.value.trim(), valid_from: days.first, valid_until: days.last };
  const details = { clear: [] };
  for (const field of Object.keys(values).filter(changed)) {
    if (values[field]) details[field] = values[field];
    else details.clear.push(field);
  }
  if (changed("groups")) details.groups = fields.groups.value.split(/[,;]/).filter((group) => group.trim());
  return details;
}
