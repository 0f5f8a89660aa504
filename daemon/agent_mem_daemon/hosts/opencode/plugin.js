// Written by `agent-mem setup --hooks`, and removed by `--hooks none`.
import { spawnSync } from "node:child_process";

export const AgentMem = async ({ client, directory }) => {
  const packs = new Map(); // The system prompt is built anew for every request.
  const sentBack = new Set();
  const ask = (moment, session_id, more) => {
    if (!COMMANDS[moment]) return "";
    const [program, ...args] = COMMANDS[moment];
    const input = JSON.stringify({ session_id, cwd: directory, ...more });
    return spawnSync(program, args, { input, encoding: "utf8", timeout: 10000 }).stdout ?? "";
  };
  return {
    "experimental.chat.system.transform": async ({ sessionID }, output) => {
      if (!packs.has(sessionID)) packs.set(sessionID, ask("start", sessionID));
      if (packs.get(sessionID)) output.system.push(packs.get(sessionID));
    },
    event: async ({ event }) => {
      const id = event.properties?.sessionID;
      if (event.type === "session.compacted") packs.set(id, ask("start", id, { source: "compact" }));
      if (event.type !== "session.idle" || sentBack.delete(id)) return;
      const text = ask("stop", id);
      if (!text) return;
      sentBack.add(id);
      await client.session.prompt({ path: { id }, body: { parts: [{ type: "text", text }] } });
    },
  };
};
