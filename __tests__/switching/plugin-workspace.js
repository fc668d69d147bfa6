// Small workspaces in the shapes that Cursor's plugin writes.
import { task } from "../rig/scratch.js";

export const FOLDER = ".orchestrate/job";

/** A row of the plugin's state.json, with every field that it always writes. */
export function pluginRow(spec, fields = {}) {
  const { name, type, startingRef = "main", verifies, dependsOn = [] } = task(spec);
  const status = fields.status ?? "handed-off";
  const hasBegun = status !== "pending" && status !== "pruned";
  return {
    name,
    type,
    branch: `orch/job/${name.replace(/^merge-/, "")}`,
    startingRef,
    dependsOn: [...new Set([...(verifies ? [verifies] : []), ...dependsOn])],
    agentId: hasBegun ? `bc-${name}` : null,
    runId: hasBegun ? `run-${name}` : null,
    parentAgentId: null,
    status,
    resultStatus: status === "handed-off" ? "finished" : null,
    handoffPath: status === "handed-off" ? `handoffs/${name}.md` : null,
    startedAt: hasBegun ? "2020-01-01T10:00:00.000Z" : null,
    finishedAt: status === "handed-off" ? "2020-01-01T11:00:00.000Z" : null,
    lastUpdate: null,
    note: null,
    ...(hasBegun && { attempts: 1 }),
    slackTs: null,
    prNumber: null,
    failureMode: null,
    verification: null,
    ...fields,
  };
}

/** Each entry is a plan's task, with `row` for its fields in the state, `handoff`, and `stray` if only the state has it. */
export function pluginFiles(entries, state = {}) {
  const files = {};
  const [tasks, rows] = [[], []];
  for (const { row, handoff = "## Status\nsuccess\n", stray, ...spec } of entries) {
    if (!stray) tasks.push(task(spec));
    if (row === null) continue;
    rows.push(pluginRow(spec, row));
    if (rows.at(-1).status !== "handed-off") continue;
    files[`${FOLDER}/handoffs/${spec.name}.md`] = `<!-- orchestrate handoff\ntask: ${spec.name}\n-->\n\n${handoff}`;
  }
  const header = { $schema: "../../gone/plan.schema.json", goal: "Do the job", rootSlug: "job", baseBranch: "main" };
  return {
    ...files,
    [`${FOLDER}/plan.json`]: { ...header, repoUrl: "https://github.com/example/repo", selfAgentId: "bc-root", tasks },
    [`${FOLDER}/state.json`]: { rootSlug: "job", tasks: rows, attention: [], ...state },
  };
}

/** Does what cloud agents did: `line` runs in a clone of its own, and `work <branch> <from> <file>` pushes a commit. */
export function inTheCloud(box, remote, line) {
  const work = `work() { git checkout -q -B "$1" "$2"; mkdir -p "$(dirname "$3")"; echo "$1" > "$3"; git add -A; git commit -qm "$1"; git push -q origin "$1"; }`;
  box.sh(`git clone -q '${remote}' elsewhere; cd elsewhere; ${work}\n${line}`, box.root);
}
