import { cursorCloud } from "../rig/cursor-cloud.js";
import { backendContract } from "./contract.js";

backendContract({
  name: "cursor",
  isRemote: true,
  async setUp(sandbox, script) {
    const agent = await cursorCloud(sandbox, script);
    return { agent, flags: agent.flags, env: agent.env };
  },
});
