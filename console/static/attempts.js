// The Attempts page: the log's decisions, newest first, each explained.

import { call } from "./api.js";
import { $, empty, fill, h, prose, table } from "./dom.js";
import { CHECKS, learnZone, time, words } from "./format.js";
import { onFilter, outcomeBadge, pager, start, who } from "./shell.js";

const PAGE = 50;
const fields = $("#filters").elements;

let starts = []; // for each page after the first, the seq that it comes before
let oldest;

/** The person that a part of a name can only mean. Anything else is left for the door to judge. */
async function person() {
  const typed = fields.person.value.trim();
  if (!typed) return null;
  const { people, total } = await call("people.list", { search: typed, limit: 8 });
  fill(
    $("#names"),
    people.map(({ name }) => h("option", { value: name })),
  );
  return total === 1 ? people[0].id : typed;
}

async function filter() {
  const typed = { first: fields.first.value, last: fields.last.value };
  const days = typed.first || typed.last ? await call("days", typed) : {};
  return {
    types: ["decision"],
    person: await person(),
    outcome: fields.outcome.value || null,
    reason: fields.reason.value || null,
    since: days.first,
    until: days.last,
  };
}

function scores(attempt) {
  const score = (check) => {
    const failed = attempt.scores[check] < (attempt.thresholds?.[check] ?? -Infinity);
    return h("span", { class: failed && "failed" }, `${check} ${attempt.scores[check].toFixed(2)}`);
  };
  return h("div", { class: "scores" }, CHECKS.filter((check) => attempt.scores[check] !== null).map(score));
}

function show(attempts) {
  const row = (attempt) => [
    h("time", {}, time(attempt.time)),
    outcomeBadge(attempt),
    who(attempt),
    [prose(attempt.explanation), scores(attempt)],
  ];
  const filtered = [...fields].some((field) => field.value);
  const none = filtered
    ? empty("No attempts match", "Try a wider filter.")
    : empty("No attempts yet", "They appear here as they happen.");
  fill($("#list"), attempts.length ? table(["Time", "Outcome", "Person", "Why"], attempts.map(row)) : none);
}

function offerExport(where) {
  for (const format of ["csv", "json"]) {
    if (where) $(`#${format}`).href = `api/export?${new URLSearchParams({ format, where: JSON.stringify(where) })}`;
    else $(`#${format}`).removeAttribute("href");
  }
}

function turn(step) {
  starts = step > 0 ? [...starts, oldest] : starts.slice(0, -1);
  refresh();
}

async function load() {
  try {
    const [where] = await Promise.all([filter(), learnZone(), fields.reason.length > 1 || listReasons()]);
    const found = await call("attempts", { where, before: starts.at(-1), limit: PAGE + 1 });
    oldest = found[PAGE - 1]?.seq;
    show(found.slice(0, PAGE));
    offerExport(where);
    pager(["Newer", "Older"], starts.length > 0, found.length > PAGE, turn);
    fill($("#following"), starts.length ? `Page ${starts.length + 1}` : "New ones appear as they happen.");
  } catch (error) {
    offerExport(null);
    fill($("#pager"));
    throw error;
  }
}

async function listReasons() {
  fields.reason.append(...(await call("reasons")).map((reason) => h("option", { value: reason }, words(reason))));
}

const refresh = start(load, $("#list"));
onFilter($("#filters"), () => {
  starts = [];
  refresh();
});
