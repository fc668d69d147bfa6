import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";
import { kickoff, plans } from "../rig/scripted-agent.js";

test("after --include-changes, the printed merge leaves every later edit in the checkout", async () => {
  const box = new Scratch({ files: { "included.txt": "old\n", "other.txt": "old\n", "shared.txt": "old\n" } });
  box.write({ "included.txt": "taken\n", "shared.txt": "taken\n", "untracked.txt": "taken\n" });
  box.git("config", "merge.autoStash", "true");
  const a = (turn) => void turn.write({ "a.txt": "a\n", "shared.txt": "taken\nby a\n" });
  const { stdout } = await kickoff(box, { _root: plans(["a"]), a }, ["--include-changes"]);
  const [, command] = /To merge it: (.*)/.exec(stdout);

  /** In a copy of the checkout, edits four files, does `more`, and runs the command. */
  const mergeAfter = (more) => {
    const sh = (line) => box.sh(line, `${box.root}/copy`);
    box.sh("rm -rf copy; cp -R repo copy", box.root);
    sh(`for name in included untracked other new; do echo later >> $name.txt; done; git add other.txt; ${more}`);
    const look = () =>
      sh("git stash list; git log --format=%s --grep=Mine; head included.txt untracked.txt other.txt new.txt");
    const before = look();
    const ending = sh(`if (${command}) >/dev/null 2>&1; then echo merged; else echo refused; fi`);
    expect(look()).toBe(before);
    return { ending, sh };
  };

  const plain = mergeAfter("");
  expect([plain.ending, plain.sh("cat a.txt shared.txt")]).toEqual(["merged", "a\ntaken\nby a"]);
  expect(plain.sh("git status --porcelain")).toBe(" M included.txt\nM  other.txt\n M untracked.txt\n?? new.txt");

  for (const file of ["shared.txt", "a.txt"]) {
    const clash = mergeAfter(`echo mine > ${file}`);
    expect([clash.ending, clash.sh(`cat ${file}`)]).toEqual(["refused", "mine"]);
  }
  const staged = mergeAfter("git add included.txt; echo more >> included.txt");
  expect([staged.ending, staged.sh("git show :included.txt")]).toEqual(["refused", "taken\nlater"]);
  expect(mergeAfter("git commit -qm Mine").ending).toBe("refused");

  box.sh(`git add -A; git commit -qm Mine; git checkout -q -b clean HEAD~; ${command}`);
  expect([box.git("status", "--porcelain"), box.read("untracked.txt")]).toEqual(["", "taken\n"]);
});
