// The People page: the list, and the ways to the dialogs that change it.

import { call } from "./api.js";
import { $, badge, empty, fill, h, table } from "./dom.js";
import { enrol } from "./enrol.js";
import { count, day, learnZone, number, words } from "./format.js";
import { edit } from "./person.js";
import { onFilter, pager, start } from "./shell.js";

const PAGE = 50;
const fields = $("#filters").elements;

let offset = 0;
let shown = new Map();

function standing(person) {
  if (!person.looks) return badge("Not enrolled", "plain");
  if (person.barred) return badge(words(person.barred), "warn");
  return person.stale_looks === person.looks ? badge("Enrol again", "warn") : badge("May enter", "good");
}

function validity({ valid_from, valid_until, visitor }) {
  return [valid_from && `from ${day(valid_from)}`, valid_until && `until ${day(valid_until)}`, visitor && "(visitor)"]
    .filter(Boolean)
    .join(" ");
}

function row(person) {
  const name = h("button", { class: "plain", "data-key": person.id, onclick: () => edit(shown.get(person.id)) });
  name.append(h("bdi", {}, person.name));
  return [name, standing(person), person.groups.join(", "), person.card, validity(person)];
}

function nobody() {
  if (fields.search.value) return empty("Nobody matches", "Search by part of a name, a card number or a group.");
  if (fields.volunteers.value) return empty("No volunteers", "These pose for a calibration without being enrolled.");
  return empty("Nobody is enrolled yet", "Enrol a person at the camera, or from photos.");
}

function turn(step) {
  offset += step * PAGE;
  refresh();
}

async function load() {
  const query = { search: fields.search.value, volunteers: Boolean(fields.volunteers.value), offset, limit: PAGE };
  const [{ people, total }] = await Promise.all([call("people.list", query), learnZone()]);
  if (offset && !people.length) return turn(-1);
  shown = new Map(people.map((person) => [person.id, person]));
  const part = total > PAGE ? `${number(offset + 1)} to ${number(offset + people.length)} of ` : "";
  fill($("#total"), part + count(total, "person", "people"));
  fill($("#list"), total ? table(["Name", "Status", "Groups", "Card", "Valid"], people.map(row)) : nobody());
  pager(["Previous", "Next"], offset > 0, offset + PAGE < total, turn);
}

const refresh = start(load, $("#list"));
$("#enrol").addEventListener("click", () => enrol());
onFilter($("#filters"), () => {
  offset = 0;
  refresh();
});
