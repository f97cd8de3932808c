// The whole page of a screen at the door.

import { follow } from "./api.js";
import { showSign } from "./sign.js";

// Browsers allow both only after a touch or a key.
function fillTheScreen() {
  document.documentElement.requestFullscreen?.().catch(() => {});
  navigator.wakeLock?.request().catch(() => {});
}

addEventListener("click", fillTheScreen);
addEventListener("keydown", (event) => event.key === "Enter" && fillTheScreen());
follow(showSign);
