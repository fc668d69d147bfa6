import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, test } from "@jest/globals";
import { randomText } from "../rig/planted.js";
import { onCleanup, Scratch } from "../rig/scratch.js";
import { runPlan } from "../rig/scripted-agent.js";

/** Answers every download with `content`, to who sends `authorization`. */
async function lfsServer(authorization, content) {
  async function answer(request, response) {
    if (request.headers.authorization !== authorization) return void response.writeHead(403).end();
    if (request.method === "GET") return void response.end(content);
    const actions = { download: { href: `${url}/object`, header: { Authorization: authorization } } };
    const objects = (await json(request)).objects.map((object) => ({ ...object, actions }));
    response.writeHead(200, { "content-type": "application/vnd.git-lfs+json" }).end(JSON.stringify({ objects }));
  }
  const server = createServer((request, response) => void answer(request, response));
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onCleanup(() => {
    server.closeAllConnections();
    server.close();
  });
  const url = `http://127.0.0.1:${server.address().port}`;
  return url;
}

test("an LFS file that needs credentials is fetched for a clone that has none", async () => {
  const box = new Scratch({ tools: ["git-lfs"] });
  const token = randomText();
  const url = await lfsServer(`Bearer ${token}`, "old content");
  box.sh("git lfs install --local; git lfs track '*.bin'");
  box.commit({ "old.bin": "old content" });
  box.addRemote();
  box.sh("rm -rf .git/lfs");
  box.git("config", "lfs.url", url);
  box.git("config", `http.${url}/.extraheader`, `Authorization: Bearer ${token}`);
  box.writePlan(["a"]);
  const a = (turn) => turn.write({ "copy.txt": turn.read("old.bin"), "config.txt": turn.read(".git/config") });
  const { code, stderr } = await runPlan(box, { a });

  expect({ code, stderr }).toMatchObject({ code: 0 });
  expect(box.resultFile("copy.txt")).toBe("old content");
  expect(box.resultFile("config.txt")).not.toContain(token);
});
