// Cline's hook scripts cannot give the model text before its first tool call. A plugin can.
let session = {};
let pack;
let sentBack = false;

const sendBack = (reply) => {
  const prompt = sentBack ? "" : ask("stop", { ...session, last_assistant_message: reply });
  const sessionId = session.session_id;
  sentBack = Boolean(prompt);
  if (prompt) globalThis.__clinePluginHost?.emitEvent("queue_message", { sessionId, prompt });
};

export default {
  name: "agent-mem",
  manifest: { capabilities: ["hooks", "rules"] },
  setup(api, ctx) {
    session = { session_id: ctx.session?.sessionId, cwd: ctx.cwd ?? ctx.workspaceInfo?.rootPath };
    pack = undefined;
    if (!session.session_id) return; // It is only being listed.
    api.registerRule({ id: "agent-mem", content: () => (pack ??= ask("start", session)) });
  },
  hooks: {
    afterRun({ snapshot, result }) {
      if (snapshot.parentAgentId || result.status !== "completed") return;
      setTimeout(sendBack, 0, result.outputText); // Cline gives a hook only three seconds.
    },
  },
};
