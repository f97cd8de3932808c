// The Policy page's two charts, drawn at the width that they have, so that their text keeps its size.

import { empty, fill, h, svg } from "./dom.js";
import { capital } from "./format.js";

const HEIGHT = 230;
const INSET = 10; // half the slider's thumb, so that the thumb stands under the threshold's line
const DET_TICKS = [0.001, 0.01, 0.1, 0.5, 0.9];
const DET_ENDS = [0.0003, 0.97];
const ATTACK_INKS = 4;

const linear =
  ([from, to], [start, end]) =>
  (value) =>
    start + ((value - from) / (to - from)) * (end - start);
const text = (x, y, content, more = {}) => svg("text", { x, y, "text-anchor": "middle", ...more }, content);
const line = (name, x1, y1, x2, y2) => svg("line", { class: name, x1, y1, x2, y2 });
const inkOf = ({ kind }, at) => (kind === "genuine" ? "ink0" : `ink${1 + (at % ATTACK_INKS)}`);

function chart(place, label, ...shapes) {
  fill(place, svg("svg", { class: "chart", height: HEIGHT, role: "img", "aria-label": label }, shapes));
}

/** The score at a pointer's place. */
export function scoreAt(place, { low, high }, clientX) {
  const { left, right } = place.getBoundingClientRect();
  return linear([left + INSET, right - INSET], [low, high])(clientX);
}

/** Each kind is scaled to its own peak. `marks` has the floor, the threshold in force, and the one chosen. */
export function drawScores(place, legend, { low, high, histograms }, marks) {
  const x = linear([low, high], [INSET, place.clientWidth - INSET]);
  const [top, base] = [22, HEIGHT - 22];
  const outline = (histogram, at) => {
    const { counts } = histogram;
    const y = linear([0, Math.max(...counts)], [base, top + 24]);
    const edge = linear([0, counts.length], [x(low), x(high)]);
    const bars = counts.map((height, bin) =>
      height ? `M${edge(bin)} ${base}V${y(height)}H${edge(bin + 1) - 1}V${base}` : "",
    );
    return svg("path", { class: `bars ${inkOf(histogram, at)}`, d: bars.join("") });
  };
  const ticks = [];
  for (let tenths = 2 * Math.ceil(5 * low); tenths <= 10 * high; tenths += 2) ticks.push(tenths / 10);
  const labelAt = (value) => Math.min(Math.max(x(value), 22), place.clientWidth - 22);
  chart(
    place,
    "Histograms of the development scores, with the threshold",
    svg("rect", { class: "floor", x: x(low), y: top, width: x(marks.floor) - x(low), height: base - top }),
    text(x(low) + 6, top + 15, x(marks.floor) - x(low) > 110 ? "below the floor" : "", { "text-anchor": "start" }),
    histograms.map(outline),
    line("axis", x(low), base, x(high), base),
    ticks.map((tick) => text(x(tick), HEIGHT - 5, tick.toFixed(1))),
    marks.inForce !== null && line("in-force", x(marks.inForce), top, x(marks.inForce), base),
    marks.chosen !== null && [
      line("chosen", x(marks.chosen), top, x(marks.chosen), base),
      text(labelAt(marks.chosen), 14, marks.chosen.toFixed(3), { class: "chosen" }),
    ],
  );
  const entry = (histogram, at) => {
    const total = histogram.counts.reduce((sum, more) => sum + more);
    const label = `${capital(histogram.kind)} (${total}${histogram.derived ? ", not measured" : ""})`;
    return h("li", { class: inkOf(histogram, at) }, label);
  };
  fill(legend, histograms.length ? histograms.map(entry) : h("span", {}, "The development set has no such scores."));
}

/** The standard normal quantile, to within 0.03 (Tukey's lambda approximation). Rates of 0 lie on the axes. */
function deviate(rate) {
  const held = Math.min(Math.max(rate, DET_ENDS[0]), DET_ENDS[1]);
  return 4.91 * (held ** 0.14 - (1 - held) ** 0.14);
}

export function drawDet(place, { det, det_derived }, threshold) {
  if (!det.length) return fill(place, empty("No curve", "It needs both genuine scores and impostors' or attacks'."));
  const [left, right, top, base] = [52, place.clientWidth - INSET, 8, HEIGHT - 40];
  const [across, up] = [linear(DET_ENDS.map(deviate), [left, right]), linear(DET_ENDS.map(deviate), [base, top])];
  const x = (rate) => across(deviate(rate));
  const y = (rate) => up(deviate(rate));
  const points = [...det, [Infinity, 0, 1]];
  const [, far, frr] = points.find(([upTo]) => upTo >= threshold);
  chart(
    place,
    "The DET curve, with the threshold's place on it",
    DET_TICKS.map((tick) => [
      line("grid", x(tick), top, x(tick), base),
      line("grid", left, y(tick), right, y(tick)),
      text(x(tick), base + 17, `${100 * tick}`),
      text(left - 9, y(tick) + 4, `${100 * tick}`, { "text-anchor": "end" }),
    ]),
    text((left + right) / 2, HEIGHT - 5, `${det_derived ? "Derived attacks" : "Wrongly"} passed, %`),
    text(-(top + base) / 2, 12, "Genuine refused, %", { transform: "rotate(-90)" }),
    svg("polyline", { class: "curve", points: points.map((point) => `${x(point[1])},${y(point[2])}`).join(" ") }),
    threshold !== null && svg("circle", { class: "chosen", cx: x(far), cy: y(frr), r: 5 }),
  );
}
