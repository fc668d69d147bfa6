import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { restored } from "../../scripts/store/migrate.ts";
import { Vault } from "../../scripts/util/vault.ts";

const SECRET = 'hunter2-"2024"\\x';
const newVault = (saved = []) => new Vault([SECRET, "postgres"], {}, (kept) => saved.push(kept));

test("a report is masked for good, an instruction is sealed, and a name is left alone", () => {
  const saved = [];
  const vault = newVault(saved);
  const sealed = vault.sealed({
    task: SECRET,
    note: `saw ${SECRET}`,
    plan: { checks: [`psql ${SECRET}`], notes: "postgres" },
  });
  expect(sealed).toEqual({
    task: SECRET,
    note: "saw [redacted]",
    plan: { checks: [expect.stringMatching(/^psql \[redacted:\w{8}\]$/)], notes: "postgres" },
  });
  expect(new Vault([], saved.at(-1), null).opened(sealed.plan.checks)).toEqual([`psql ${SECRET}`]);
});

test("a short key in an agent's profile is sealed by its name", () => {
  const vault = newVault();
  const settings = { agents: { mine: { env: { MY_API_KEY: "abc", BASE_URL: "http://localhost" } } } };
  expect(vault.recordable(settings)).not.toContain('"abc"');
  expect(vault.opened(vault.sealed(settings))).toEqual(settings);
});

test("sealing any instruction hides its secrets, can be undone, and changes nothing a second time", () => {
  const piece = fc.oneof(
    fc.string(),
    fc.constantFrom(SECRET, `db://me:${SECRET}@host`, "db://me:other@host", `ghp_${"a".repeat(30)}`, " "),
  );
  const property = fc.property(fc.array(piece), (pieces) => {
    const [vault, goal] = [newVault(), pieces.join("")];
    const sealed = vault.sealed({ goal });
    expect(sealed.goal).not.toContain(SECRET);
    expect(vault.opened(sealed)).toEqual({ goal });
    expect(vault.sealed(sealed)).toEqual(sealed);
    expect(vault.sealed(vault.opened(sealed))).toEqual(sealed);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test.each([
  ["a [redacted] b [redacted]", "a one b two", "a one b two"],
  ["a [redacted] b", "a one c", "a [redacted] b"],
  ["a [redacted] b", "a  b", "a [redacted] b"],
  ["plain", "other", "plain"],
])("the masked text %j, beside %j, is read as %j", (masked, whole, expected) => {
  expect(restored({ lines: [masked] }, { lines: [whole] })).toEqual({ lines: [expected] });
});
