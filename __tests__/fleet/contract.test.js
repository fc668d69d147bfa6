import { backendContract } from "../backends/contract.js";
import { Fleet, sharedServer } from "./fleet.js";

const server = sharedServer();

backendContract({
  name: "temporal",
  outlivesEngine: true,
  async setUp(box, script) {
    const fleet = await Fleet.of(server, script, box);
    await Promise.all(["one", "two", "three"].map((name) => fleet.runner(name, { slots: 1 })));
    return { agent: fleet.agent, flags: ["--backend", "temporal", ...fleet.flags], env: fleet.env };
  },
});
