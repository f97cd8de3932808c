// A value on a bar, with the stretch that passes shaded.

import { h, svg } from "./dom.js";

/** `value` may be null. `scale` and `passes` are each [from, to]; `passes` may be null too. */
export function gauge(label, reading, value, scale, passes) {
  const share = (at) => 100 * Math.min(Math.max((at - scale[0]) / (scale[1] - scale[0]), 0), 1);
  const bar = (name, [from, to]) =>
    svg("rect", { class: name, x: `${share(from)}%`, width: `${share(to) - share(from)}%`, y: 4, height: 8, rx: 4 });
  const tone = !passes ? "plain" : value >= passes[0] && value <= passes[1] ? "good" : "bad";
  return h(
    "div",
    { class: "gauge" },
    h("span", {}, label),
    h("span", { class: "quiet" }, reading),
    svg(
      "svg",
      { "aria-hidden": true },
      bar("track", scale),
      passes && bar("passes", passes),
      value !== null && svg("circle", { class: tone, cx: `${share(value)}%`, cy: 8, r: 7 }),
    ),
  );
}
