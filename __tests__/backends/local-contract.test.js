import { scriptedAgent } from "../rig/scripted-agent.js";
import { backendContract } from "./contract.js";

backendContract({
  name: "local",
  outlivesEngine: false,
  async setUp(box, script) {
    const agent = await scriptedAgent(box, script);
    return { agent, flags: agent.flags };
  },
});
