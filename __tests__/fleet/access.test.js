import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createSecureServer } from "node:http2";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import getPort from "get-port";
import { onCleanup, Scratch } from "../rig/scratch.js";
import { Fleet, PACKAGES, sharedServer, succeeds } from "./fleet.js";

const server = sharedServer();
const API_KEY = "a-dummy-temporal-key";

/** The dev server has no TLS and no keys, so a proxy in front of it asks for a client certificate and for the key. */
async function guardedServer(box) {
  const newKey = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1";
  const leaf = "-addext basicConstraints=CA:false -addext subjectAltName=DNS:temporal.test -CA ca.pem -CAkey ca.key";
  box.sh(`openssl req -x509 ${newKey} -subj /CN=ca -keyout ca.key -out ca.pem`, box.root);
  for (const name of ["server", "client"])
    box.sh(`openssl req -x509 ${newKey} -subj /CN=${name} ${leaf} -keyout ${name}.key -out ${name}.pem`, box.root);
  const [ca, cert, key] = ["ca.pem", "server.pem", "server.key"].map((name) => readFileSync(join(box.root, name)));

  const upstream = connect(`http://${server.address}`);
  const proxy = createSecureServer({ ca, cert, key, requestCert: true });
  proxy.on("stream", (stream, headers) => {
    stream.on("error", () => {});
    const refusal = { "content-type": "application/grpc", "grpc-status": "16", "grpc-message": "wrong key" };
    if (headers.authorization !== `Bearer ${API_KEY}`) return stream.respond(refusal, { endStream: true });
    const call = upstream.request({ ...headers, ":scheme": "http" }).on("error", () => stream.close());
    stream.on("close", () => call.close()).pipe(call);
    let trailers = {};
    call.on("trailers", (given) => (trailers = given));
    call.on("response", (response) => {
      if (stream.destroyed) return;
      if (response["grpc-status"]) return stream.respond(response, { endStream: true });
      stream.respond(response, { waitForTrailers: true });
      call.pipe(stream.on("wantTrailers", () => stream.sendTrailers(trailers)));
    });
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onCleanup(() => {
    proxy.close();
    upstream.destroy();
  });
  return {
    TEMPORAL_ADDRESS: `127.0.0.1:${proxy.address().port}`,
    TEMPORAL_API_KEY: API_KEY,
    TEMPORAL_TLS_SERVER_NAME: "temporal.test",
    TEMPORAL_TLS_SERVER_CA_CERT_DATA: ca.toString(),
    TEMPORAL_TLS_CLIENT_CERT_PATH: join(box.root, "client.pem"),
    TEMPORAL_TLS_CLIENT_KEY_PATH: join(box.root, "client.key"),
  };
}

test("engine and runner take the address, TLS and the API key from Temporal's variables, and agents get none", async () => {
  const fleet = await Fleet.of(server, {}, new Scratch({ tools: ["openssl"] }));
  const { box, agent } = fleet;
  const env = await guardedServer(box);
  fleet.flags = [];
  const runner = await fleet.runner("one", { env });
  box.writePlan(["a"]);
  const run = (more) => box.start(["run", "job", "--backend", "temporal"], { env: { ...PACKAGES, ...env, ...more } });

  const wrongKey = await run({ TEMPORAL_API_KEY: "another-dummy-key" }).done;
  expect(wrongKey).toMatchObject({ code: 2, stderr: expect.stringContaining("wrong key") });
  await succeeds(run());
  expect(Object.keys(agent.turns[0].env).filter((name) => /^TEMPORAL_(API|TLS)/.test(name))).toEqual([]);
  runner.child.kill("SIGTERM");
  expect((await runner.done).code).toBe(0);
});

test("a set-up that cannot work is refused with its cure, before anything is written", async () => {
  const box = new Scratch();
  const refusal = async (args, env = PACKAGES) => {
    const { code, stderr } = await box.cli(args, { env });
    expect({ code, stderr }).toMatchObject({ code: 2 });
    return stderr;
  };
  const kickoff = (address = server.address) => ["kickoff", "Do the job", "--temporal", address];
  const runner = (address = server.address) => ["runner", "--agent-command", "true", "--temporal", address];
  for (const command of [kickoff, runner]) expect(await refusal(command())).toContain("has no remote");

  const remote = box.addRemote();
  const closed = `127.0.0.1:${await getPort({ host: "127.0.0.1" })}`;
  expect(await refusal(kickoff(), {})).toMatch(/Run: npm install .* '@temporalio\/client@[^ ]+'\n/);
  expect(await refusal(runner(), {})).toMatch(/Run: npm install .* '@temporalio\/client@.* '@temporalio\/worker@/);
  expect(await refusal(["kickoff", "Do the job", "--backend", "temporal"])).toContain("No Temporal server is named");
  for (const command of [kickoff, runner]) {
    expect(await refusal(command(`http://${closed}`))).toContain("Give host:port");
    expect(await refusal(command(closed))).toContain("ECONNREFUSED");
    expect(await refusal(command(), { ...PACKAGES, TEMPORAL_NAMESPACE: "nowhere" })).toMatch(/nowhere is not found/);
  }
  box.git("remote", "set-url", "--push", "origin", `${remote}.missing`);
  for (const command of [kickoff, runner]) expect(await refusal(command())).toContain("cannot push to");
  expect(box.exists(".orchestrate")).toBe(false);
});
