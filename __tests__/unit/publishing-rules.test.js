import { describe, expect, test } from "@jest/globals";
import { compareUrl, projectOf } from "../../scripts/github/project.ts";
import { publishDelayMs } from "../../scripts/remote/publishing-subscriber.ts";

test.each([
  ["https://user:secret@github.com/acme/shop.git", {}, "https://github.com/acme/shop"],
  ["ssh://git@ssh.github.com:443/acme/shop", {}, "https://github.com/acme/shop"],
  ["git@github.com-work:acme/shop.js.git", {}, "https://github.com/acme/shop.js"],
  ["https://github.com.example.org/acme/shop", {}, undefined],
  ["git@git.example.org:acme/shop.git", {}, undefined],
  ["/srv/acme/shop.git", {}, undefined],
  ["git@git.example.org:acme/shop.git", { GITHUB_API_URL: "http://127.0.0.1" }, "https://git.example.org/acme/shop"],
])("the remote %s, with %j, has the page %s", (url, env, page) => {
  expect(projectOf(url, env)?.webUrl).toBe(page);
});

test("a branch's name stays a name in a compare link", () => {
  expect(compareUrl({ webUrl: "" }, "fix/#1", "orch/job/a")).toBe("/compare/fix/%231...orch/job/a?expand=1");
});

describe("the pace of pushes", () => {
  test.each([0.1, 1, 5])(
    "200 tasks, one ending every %d s, make at most 20, which leaves 30 of 50 to a backend",
    (seconds) => {
      let pushes = 1;
      for (let ms = 0; ms < 200_000 * seconds; pushes++)
        ms += publishDelayMs({ isPushing: true, isHosted: false, pushes, ended: Math.floor(ms / 1000 / seconds) });
      expect(pushes + 1).toBeLessThanOrEqual(20);
    },
  );
});
