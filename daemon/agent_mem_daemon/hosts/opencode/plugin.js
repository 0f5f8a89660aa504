export const AgentMem = async ({ client, directory: cwd }) => {
  const packs = new Map(); // The system prompt is built anew for every request.
  const sentBack = new Set();
  return {
    "experimental.chat.system.transform": async ({ sessionID: id }, output) => {
      if (!packs.has(id)) packs.set(id, ask("start", { session_id: id, cwd }));
      if (packs.get(id)) output.system.push(packs.get(id));
    },
    event: async ({ event }) => {
      const id = event.properties?.sessionID;
      if (event.type === "session.compacted") {
        packs.set(id, ask("start", { session_id: id, cwd, source: "compact" }));
      }
      if (event.type !== "session.idle" || sentBack.delete(id)) return;
      const text = ask("stop", { session_id: id, cwd });
      if (!text) return;
      sentBack.add(id);
      await client.session.prompt({ path: { id }, body: { parts: [{ type: "text", text }] } });
    },
  };
};
