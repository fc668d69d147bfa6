// Merges and diffs follow the attributes in the run's own commits, whatever the user has checked out.
import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";
import { runPlan } from "../rig/scripted-agent.js";

/** Two workers edit sub/list.txt on `main`, while the user is on a branch with other attributes. */
async function editTwice({ base, checkedOut, edits, files }) {
  const box = new Scratch({ files: { "sub/list.txt": "1\n2\n3\n4\n5\n", "sub/.gitattributes": base, ...files } });
  box.sh(
    "git config merge.ours.driver true; git config merge.both.driver 'sh tools/both.sh %A %B'; git checkout -qb mine",
  );
  box.commit({ "sub/.gitattributes": checkedOut });
  box.writePlan(
    Object.keys(edits).map((name) => ({ name, maxAttempts: 1 })),
    { baseBranch: "main" },
  );
  const { agent } = await runPlan(box, { "*": (turn) => void turn.sh(edits[turn.task]) }, ["--exit-on-all-done"]);
  return { box, turns: agent.turns.length, lines: box.resultFile("sub/list.txt").split("\n") };
}

const change = (from, to) => `sed s/${from}/${to}/ sub/list.txt > new; mv new sub/list.txt`;

test("the checkout's attributes drop no edit, and hide no conflict marker", async () => {
  const { box, lines } = await editTwice({
    base: "",
    checkedOut: "list.txt merge=ours -diff\nmarked -diff\n",
    edits: { a: change(1, "a"), b: change(5, "b"), c: "echo '>>>>>>> Stashed changes' > sub/marked" },
  });
  expect(lines).toEqual(["a", "2", "3", "4", "b"]);
  expect(box.row("c").note).toBe("conflict markers are left in: sub/marked:1");
  expect(box.read(".orchestrate/job/logs/turns/a/1/diff.patch")).toContain("\n+a\n");
});

test("the base's attributes apply, with a merge driver that is a file of the checkout", async () => {
  const { box, turns, lines } = await editTwice({
    base: "list.txt merge=both -diff\n",
    checkedOut: "",
    files: { "tools/both.sh": 'sort -u -o "$1" "$1" "$2"\n' },
    edits: { a: change(1, "a"), b: change(1, "b") },
  });
  expect([turns, lines]).toEqual([2, ["2", "3", "4", "5", "a", "b"]]);
  expect(box.row("a").changes).toMatchObject({ files: 1, added: 0 });
});
