"""The commands: parse, call, print. Heavy modules are imported inside a command, so that the light ones start fast."""
