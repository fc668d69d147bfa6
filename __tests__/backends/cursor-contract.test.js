import { cursorCloud } from "../rig/cursor-cloud.js";
import { backendContract } from "./contract.js";

backendContract({
  name: "cursor",
  outlivesEngine: true,
  async setUp(box, script) {
    const agent = await cursorCloud(box, script);
    return { agent, flags: agent.flags, env: agent.env };
  },
});
