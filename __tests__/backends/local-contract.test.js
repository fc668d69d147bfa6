import { scriptedAgent } from "../rig/scripted-agent.js";
import { backendContract } from "./contract.js";

backendContract({
  name: "local",
  isRemote: false,
  async setUp(sandbox, script) {
    const agent = await scriptedAgent(sandbox, script);
    return { agent, flags: agent.flags };
  },
});
