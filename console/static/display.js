// The Display page: an administrator's preview of the screen at the door.

import { follow } from "./api.js";
import { showPulse } from "./shell.js";
import { showSign } from "./sign.js";

follow((pulse, last) => {
  showPulse(pulse);
  showSign(pulse, last);
});
