// Written by `agent-mem setup --hooks`, and removed by `--hooks none`.
import { spawnSync } from "node:child_process";

// The text for the agent, or "" if there is none.
const ask = (moment, given) => {
  if (!COMMANDS[moment]) return "";
  const [program, ...args] = COMMANDS[moment];
  const options = { input: JSON.stringify(given), encoding: "utf8", timeout: 10000 };
  return spawnSync(program, args, options).stdout ?? "";
};
