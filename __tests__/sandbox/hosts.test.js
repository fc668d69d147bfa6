import { once } from "node:events";
import { createServer } from "node:http";
import { expect, test } from "@jest/globals";
import { onCleanup, writeFiles } from "../rig/scratch.js";
import { agentThat, scratchIn, TIERS, tryInside } from "./rig.js";

/** Any address of 127.0.0.0/8 is this machine's, and only 127.0.0.1 is spared the proxy. */
async function server(host) {
  const one = createServer((_request, response) => response.end("hello"));
  await once(one.listen(0, host), "listening");
  onCleanup(() => one.close().closeAllConnections());
  return `${host}:${one.address().port}`;
}

const CLIENT = `
  const [way, target] = process.argv.slice(2);
  const http = require("http");
  const proxy = new URL(process.env.HTTP_PROXY ?? "http://unset");
  const expectHello = (stream) => stream.on("data", (text) => /hello/.test(text) && process.exit(0));
  process.exitCode = 1;
  if (way === "direct") http.get("http://" + target, expectHello);
  if (way === "plain") http.get(proxy, { path: "http://" + target + "/" }, expectHello);
  if (way === "tunnel")
    http.request(proxy, { method: "CONNECT", path: target }).end().on("connect", ({ statusCode }, socket) =>
      statusCode === 200 ? expectHello(socket).write("GET / HTTP/1.0\\r\\n\\r\\n") : socket.destroy());`;

function clientIn(box) {
  writeFiles(box.root, { "client.cjs": CLIENT });
  return (way, target) => `node ${box.root}/client.cjs ${way} ${target}`;
}

test.each(TIERS)("under %s the network is open by default", async (tier) => {
  const box = scratchIn(tier);
  const { agent, check } = await tryInside(box, { local: clientIn(box)("direct", await server("127.0.0.1")) });
  expect([agent, check]).toEqual([{ local: true }, { local: true }]);
});

test("allowHosts lets through those hosts, and for an agent its own service", async () => {
  const box = scratchIn("bubblewrap");
  const reach = clientIn(box);
  const hosts = ["127.0.0.2", "127.0.0.2", "127.0.0.1", "127.0.0.1", "127.0.0.3"];
  const [registry, other, database, otherLocal, model] = await Promise.all(hosts.map(server));
  box.write({ "orchestrate.json": { sandbox: { allowHosts: [registry, database] } } });
  const lines = {
    plain: reach("plain", registry),
    tunnel: reach("tunnel", registry),
    database: reach("direct", database),
    pastProxy: reach("direct", other),
    otherPlain: reach("plain", other),
    otherTunnel: reach("tunnel", other),
    otherLocal: reach("direct", otherLocal),
    model: reach("tunnel", model),
  };
  const { agent, check, stderr } = await tryInside(box, lines, { env: { ANTHROPIC_BASE_URL: `http://${model}` } });

  const reached = (answers) => Object.keys(lines).filter((name) => answers[name]);
  expect(reached(check)).toEqual(["plain", "tunnel", "database"]);
  expect(reached(agent)).toEqual(["plain", "tunnel", "database", "model"]);
  expect(stderr).toContain("only the allowed hosts");
  expect(box.read(".orchestrate/job/attention.log")).toContain(`"allowHosts": ["${other}"]`);
});

test("allowHosts without bubblewrap is exit 2", async () => {
  const box = scratchIn("Landlock");
  box.write({ "orchestrate.json": { sandbox: { allowHosts: [] } } });
  box.writePlan(["a"]);
  const { code, stderr } = await box.cli(["run", "job", ...agentThat(box, "true")]);
  expect({ code, stderr }).toMatchObject({ code: 2, stderr: expect.stringContaining("allowHosts needs bubblewrap") });
});
