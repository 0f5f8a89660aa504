// A custom message is saved apart from what the person typed.
const message = (content) => ({ customType: "agent-mem", content, display: false });
const session = (ctx) => ({ session_id: ctx.sessionManager.getSessionId(), cwd: ctx.cwd });

export default function (pi) {
  let source = "startup"; // Why the pack is due, until it has been asked for.
  let sentBack = false;
  pi.on("session_start", () => void (source = "startup"));
  pi.on("session_compact", () => void (source = "compact"));
  pi.on("before_agent_start", (_event, ctx) => {
    const pack = source && ask("start", { ...session(ctx), source });
    source = "";
    sentBack = false;
    return pack ? { message: message(pack) } : undefined;
  });
  pi.on("agent_before_settle", (event, ctx) => {
    const reason = !sentBack && ask("stop", session(ctx));
    if (!reason) return undefined;
    sentBack = true;
    const entry = { type: "custom_message", ...message(reason) };
    return { entries: [...event.entries, entry], continue: true };
  });
}
